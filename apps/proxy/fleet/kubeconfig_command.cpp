#include "apps/proxy/fleet/kubeconfig_command.h"

#include <algorithm>
#include <cstdio>

#include "keelson/async/loop.h"
#include "keelson/base/file.h"
#include "keelson/base/text.h"
#include "keelson/http/url.h"
#include "keelson/value/yaml.h"

#include "apps/proxy/fleet/members/karmada.h"

namespace keelson::proxy::fleet {
namespace {

struct KubeconfigOptions {
  std::string server;
  std::string authorities_file;
  std::string user;
  std::string name = "fleet";
};

Result<std::set<std::string>> member_names(const FleetOptions& fleet, const ManagerOptions& home) {
  KEELSON_TRY(const std::vector<MemberSpec> member_specs, fleet.member_specs());
  std::set<std::string> names;
  for (const MemberSpec& member_spec : member_specs) names.insert(member_spec.name);
  if (!fleet.from_karmada) return names;
  Loop loop;
  KEELSON_TRY(const ClusterConfig config,
              ClusterConfig::load_as_kubectl(home.kubeconfig, home.context));
  KEELSON_TRY(const Client client, Client::make(config));
  const Result<std::vector<Object>> clusters = loop.run(client.list({karmada_clusters()}));
  if (!clusters) return clusters.error().within("cannot list the home cluster's Karmada Clusters");
  for (const Object& cluster : *clusters) names.emplace(cluster.name());
  return names;
}

Result<Value> kubeconfig_for(const KubeconfigOptions& options,
                             const std::set<std::string>& members) {
  std::string_view server = options.server;
  while (server.ends_with('/')) server.remove_suffix(1);
  const Result<http::Url> url = http::Url::parse(server);
  if (!url || url->scheme != "https") return fail("--server must be the proxy's https URL");
  if (options.user.empty()) return fail("--user must name a user in your own kubeconfig");
  Value way = Value::map();
  if (!options.authorities_file.empty()) {
    KEELSON_TRY(const std::string authorities, read_file(options.authorities_file));
    if (!authorities.contains("-----BEGIN CERTIFICATE") || authorities.contains("PRIVATE KEY")) {
      return fail("{} must hold PEM certificates and no key", options.authorities_file);
    }
    way = way.with("certificate-authority-data", encode_base64(authorities));
  }
  std::vector<Value> clusters;
  std::vector<Value> contexts;
  const auto add = [&](const std::string& name, std::string_view member) {
    const Value cluster = way.with("server", fmt::format("{}/clusters/{}", server, member));
    const Value context = Value::map({{"cluster", name}, {"user", options.user}});
    clusters.push_back(Value::map({{"name", name}, {"cluster", cluster}}));
    contexts.push_back(Value::map({{"name", name}, {"context", context}}));
  };
  add(options.name, "-");
  for (const std::string& member : members) add(options.name + "-" + member, member);
  return Value::map({{"apiVersion", "v1"},
                     {"kind", "Config"},
                     {"clusters", Value::array(std::move(clusters))},
                     {"contexts", Value::array(std::move(contexts))},
                     {"current-context", options.name}});
}

std::vector<Flag> flags_of(KubeconfigOptions& options, FleetOptions& fleet, ManagerOptions& home) {
  std::vector<Flag> flags = {
      {"server", &options.server, "The proxy's URL"},
      {"certificate-authority", &options.authorities_file,
       "The authorities of the proxy's certificate"},
      {"user", &options.user, "The user in your own kubeconfig who signs in to the home cluster"},
      {"name", &options.name, "The merged view's context, and the start of the others"},
      {"kubeconfig", &home.kubeconfig,
       "With --members-from-karmada, the home cluster's kubeconfig"},
      {"context", &home.context, "With --members-from-karmada, that kubeconfig's context"},
  };
  std::ranges::move(fleet.member_flags(), std::back_inserter(flags));
  return flags;
}

}  // namespace

Command kubeconfig_command(std::shared_ptr<FleetOptions> fleet,
                           std::shared_ptr<ManagerOptions> home) {
  const auto options = std::make_shared<KubeconfigOptions>();
  std::vector<Flag> flags = flags_of(*options, *fleet, *home);
  return {.name = "kubeconfig",
          .summary = "Print a kubeconfig for the merged view and each member, with no credentials",
          .examples =
              "  keelson proxy kubeconfig --member-contexts members.yaml \\\n"
              "    --server https://proxy.example.com:6443 --user me >fleet.yaml\n"
              "  KUBECONFIG=fleet.yaml:$HOME/.kube/config kubectl get pods -A\n",
          .flags = std::move(flags),
          .run = [options, fleet = std::move(fleet), home = std::move(home)](
                     const std::vector<std::string>& /*arguments*/) -> Result<int> {
            KEELSON_TRY(const std::set<std::string> members, member_names(*fleet, *home));
            KEELSON_TRY(const Value kubeconfig, kubeconfig_for(*options, members));
            std::fputs(to_yaml(kubeconfig).c_str(), stdout);
            return 0;
          }};
}

}  // namespace keelson::proxy::fleet
