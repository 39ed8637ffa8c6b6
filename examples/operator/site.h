#pragma once

#include <keelson/controller/controller.h>

namespace k = keelson;

inline const k::Resource kSites{"example.com", "v1", "sites", "Site"};

// Each Site gets a ConfigMap with its template's data and its own title.
inline k::Result<k::Plan> reconcile(const k::Object& site, k::View& view) {
  const k::Resource& config_maps = k::resources::config_maps();
  const auto base = view.get(config_maps, site.ns(), site["spec"]["template"].as_string());
  if (!base) return k::Plan().not_ready("TemplateMissing");
  const k::Object page =
      k::Object::make(config_maps, site.ns(), fmt::format("{}-page", site.name()))
          .with({"data"}, (*base)["data"].with("title", site["spec"]["title"]))
          .controlled_by(site);
  return k::Plan().apply(page).ready();
}
