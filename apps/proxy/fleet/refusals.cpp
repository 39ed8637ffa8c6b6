#include "apps/proxy/fleet/refusals.h"

#include "keelson/base/text.h"

#include "apps/proxy/fleet/paths.h"
#include "apps/proxy/fleet/view/search.h"

namespace keelson::proxy::fleet {
namespace {

Error needs_cluster(std::string_view action) {
  return Error(
      fmt::format("the merged view cannot {}: choose a cluster with /clusters/NAME", action),
      "MethodNotAllowed", 405);
}

// Helm's own program is known by its name. A program that embeds Helm is known by the record of the
// release, which it writes before the chart's objects.
bool is_from_helm(const Call& call) {
  const std::string& resource = call.attributes.resource;
  return call.request.headers.get("user-agent").starts_with("Helm/") ||
         (call.attributes.verb == "create" && (resource == "secrets" || resource == "configmaps") &&
          call.request.body.contains("sh.helm.release.v1."));
}

}  // namespace

bool is_review(const Attributes& asked) {
  return asked.group == "authentication.k8s.io" || asked.group == "authorization.k8s.io";
}

Result<> check_no_search_terms(const Attributes& asked) {
  for (const auto& [name, text] : asked.target.parameters) {
    if ((name != "labelSelector" && name != "fieldSelector") || !Search::has_terms(text)) continue;
    // A Clusterpedia that the cluster runs understands its own labels.
    if (asked.group == "clusterpedia.io" && !text.contains(kSearchPrefix)) continue;
    return fail(
        "{} {} has a search term, which works only in a get, list or watch of a merged resource "
        "under /clusters/-",
        name, quote(text));
  }
  return {};
}

Result<> check_merged_request(const Call& call) {
  const Attributes& asked = call.attributes;
  if (const std::string_view fields = asked.target.parameter("fieldSelector");
      Search::has_terms(fields)) {
    return fail("fieldSelector {} has a search term: those go in the label selector",
                quote(fields));
  }
  if (!asked.is_resource || asked.is_read() || is_review(asked)) return {};
  // Helm would spread a release over the home cluster and the members, and then fail halfway.
  if (is_from_helm(call)) return needs_cluster("hold a Helm release");
  if (call.prefix == kMergedPath && !asked.is_name_in_path) {
    return needs_cluster(fmt::format("{} {}", asked.verb, quote(asked.resource)));
  }
  return {};
}

Result<> check_unmerged_request(const Call& call) {
  const Attributes& asked = call.attributes;
  KEELSON_CHECK(check_no_search_terms(asked));
  // A server-side apply creates what is missing. Karmada's clients expect that of their path.
  if (call.prefix == kMergedPath && asked.verb == "patch" && asked.subresource.empty() &&
      to_lower(call.request.headers.get("content-type")).contains("apply-patch")) {
    return needs_cluster(fmt::format("apply {}, which are not merged", quote(asked.resource)));
  }
  return {};
}

}  // namespace keelson::proxy::fleet
