// An admission webhook that gives each Site a host, and refuses to change it later. keelson makes
// its certificate and registers it.

#include <keelson/manager/program.h>
#include <keelson/manager/webhook.h>

#include "examples/operator/site.h"

namespace {

k::Result<k::AdmissionVerdict> review(const k::AdmissionRequest& request) {
  k::Value site = request.object();
  if (site["spec"]["host"].is_null()) {
    site = site.with({"spec", "host"}, fmt::format("{}.example.com", request.name()));
  }
  const k::Value& old_host = request.old_object()["spec"]["host"];
  if (!old_host.is_null() && old_host != site["spec"]["host"]) {
    return k::AdmissionVerdict::deny("spec.host cannot change");
  }
  return k::AdmissionVerdict::change(site);
}

}  // namespace

int main(int argc, char** argv) {
  k::WebhookOptions options;
  const k::Webhook hook{.name = "sites.example.com", .mutating = true, .resources = {kSites}};
  const auto set_up = [&](k::Manager* manager) {
    return k::serve_webhooks(manager, options, {hook}, k::review_with(review));
  };
  return k::run_program(
      {.name = "site-webhook",
       .flags = {{"listen", &options.listen, "Where to serve reviews"},
                 {"url", &options.url, "How the API server reaches it, if not by a Service"}},
       .set_up = set_up},
      argc, argv);
}
