#include "keelson/base/text.h"

#include "apps/policy/registry/challenge.h"
#include "apps/policy/registry/destinations.h"
#include "apps/policy/registry/docker_config.h"
#include "apps/policy/registry/manifest.h"
#include "tests/fuzz/targets.h"

namespace keelson::fuzz {

namespace registry = policy::registry;

Verdict registry_header(std::string_view input) {
  const http::Headers headers{{"www-authenticate", std::string(input)},
                              {"link", std::string(input)}};
  const std::optional<registry::Challenge> challenge = registry::find_challenge(headers);
  const std::string link = registry::next_link(headers);
  const http::Url base{.scheme = "https", .host = "r.example", .port = 443, .target = "/v2/a?b"};
  for (const std::string& reference : {challenge ? challenge->realm : link, std::string(input)}) {
    const Result<http::Url> url = registry::resolve_url(base, reference);
    if (!url) continue;
    const Result<http::Url> again = http::Url::parse(registry::origin_of(*url) + url->target);
    if (!again || again->host != url->host || again->port != url->port) {
      return Error("the host that is judged is not the one that would be dialled");
    }
    if (url->target.find_first_of(" \r\n") != std::string::npos) {
      return Error("a target would break its request line");
    }
    if (registry::check_onward(base, *url, false) &&
        (url->scheme != "https" || registry::is_local(*url))) {
      return Error("a public registry leads to plain HTTP or to a private address");
    }
  }
  return challenge || !link.empty();
}

Verdict image_manifest(std::string_view input) {
  const Result<registry::Manifest> manifest = registry::Manifest::parse(input, {});
  if (!manifest) return false;
  for (const registry::Descriptor& child : manifest->children) {
    if (child.digest.text().find_first_not_of("sh:0123456789abcdef") != std::string::npos) {
      return Error("a digest cannot stand in a URL");
    }
  }
  return manifest->default_platform() != nullptr || !manifest->artifact_type().empty();
}

Verdict docker_config(std::string_view input) {
  const Result<registry::DockerConfig> secret = registry::DockerConfig::of_secret(
      Value::map({{"type", "kubernetes.io/dockerconfigjson"}})
          .with({"data", ".dockerconfigjson"}, encode_base64(input)));
  if (secret && !secret->helper_for("r.example").empty()) return Error("a Secret names a program");
  const Result<registry::DockerConfig> config = registry::DockerConfig::parse(input);
  if (config && secret &&
      config->login_for("r.example", "team/app") != secret->login_for("r.example", "team/app")) {
    return Error("a file and a Secret give different logins");
  }
  return registry::parse_helper_output(input) ||
         (config &&
          (config->login_for("r.example", "team/app") || !config->helper_for("r.example").empty()));
}

}  // namespace keelson::fuzz
