#include "apps/policy/serve/admission/context.h"

#include <set>

#include "keelson/api/names.h"
#include "keelson/api/schema.h"
#include "keelson/base/text.h"

namespace keelson::policy::serve {
namespace {

constexpr std::size_t kMaxNamedWatches = 128;
constexpr Duration kNamedWatchLife = 30min;

std::vector<std::string> subject_terms(const Object& binding) {
  std::set<std::string> terms;
  for (const Value& subject : binding["subjects"].items()) {
    const std::string_view kind = subject["kind"].as_string();
    const std::string_view name = subject["name"].as_string();
    const std::string_view ns = subject["namespace"].as_string();
    terms.insert(kind == "ServiceAccount" ? fmt::format("User system:serviceaccount:{}:{}",
                                                        ns.empty() ? binding.ns() : ns, name)
                                          : fmt::format("{} {}", kind, name));
  }
  return {terms.begin(), terms.end()};
}

CacheOptions binding_cache(std::string_view kind) {
  return {.query = {.resource = guess_resource("rbac.authorization.k8s.io/v1", kind)},
          .projection =
              [](const Object& binding) {
                return identity_of(binding)
                    .with({"subjects"}, binding["subjects"])
                    .with({"roleRef"}, binding["roleRef"]);
              },
          .indexes = {{"subject", &subject_terms}}};
}

}  // namespace

void NamedConfigMaps::follow(const ApiCall& call) {
  const std::vector<std::string_view> steps = split(call.url, '/');
  const bool reads_one = call.method == "GET" && call.url.starts_with("/api/v1/namespaces/") &&
                         steps.size() == 7 && steps[5] == "configmaps" && is_dns_label(steps[4]) &&
                         is_dns_subdomain(steps[6]);
  if (!reads_one || watches_.size() >= kMaxNamedWatches || watches_.contains(call.url)) return;
  const Query query{
      .resource = resources::config_maps(),
      .ns = std::string(steps[4]),
      .fields = FieldSelector({{.field = "metadata.name", .value = std::string(steps[6])}})};
  watches_[call.url] = {
      .key = Key(steps[4], steps[6]),
      .started = now(),
      .cache = std::make_unique<Cache>(client_, CacheOptions{.query = query},
                                       [this](std::span<const Change> /*changes*/) { publish(); })};
}

void NamedConfigMaps::expire() {
  const auto is_spent = [](const auto& named) {
    return named.second.cache->broken_for() > 0s || now() - named.second.started > kNamedWatchLife;
  };
  if (std::erase_if(watches_, is_spent) > 0) publish();
}

// One that is missing is left out, and so asked for each time: it may have just been made.
void NamedConfigMaps::publish() {
  Answers answers;
  for (const auto& [url, watch] : watches_) {
    const Snapshot snapshot = watch.cache->snapshot();
    if (const Object* found = snapshot.get(watch.key)) answers.emplace(url, found->value());
  }
  answers_ = std::make_shared<const Answers>(std::move(answers));
}

Bindings::Bindings(const Client& client)
    : namespaced_(client, binding_cache("RoleBinding"),
                  [this](std::span<const Change> /*changes*/) { changed_.notify(); }),
      cluster_wide_(client, binding_cache("ClusterRoleBinding"),
                    [this](std::span<const Change> /*changes*/) { changed_.notify(); }) {}

Task<Requester> Bindings::with_roles(Requester requester) {
  while (namespaced_.state() == Cache::State::loading ||
         cluster_wide_.state() == Cache::State::loading) {
    co_await changed_.wait();
  }
  std::vector<std::string> terms = {
      fmt::format("User {}", requester.user_info["username"].as_string())};
  for (const Value& group : requester.user_info["groups"].items()) {
    terms.push_back(fmt::format("Group {}", group.as_string()));
  }
  std::set<std::string> roles;
  std::set<std::string> cluster_roles;
  for (const Snapshot& bindings : {namespaced_.snapshot(), cluster_wide_.snapshot()}) {
    for (const std::string& term : terms) {
      for (const Object& binding : bindings.find("subject", term).value_or(std::vector<Object>())) {
        const std::string_view name = binding.at({"roleRef", "name"}).as_string();
        if (binding.at({"roleRef", "kind"}).as_string() == "Role") {
          roles.insert(fmt::format("{}:{}", binding.ns(), name));
        } else {
          cluster_roles.emplace(name);
        }
      }
    }
  }
  requester.roles.assign(roles.begin(), roles.end());
  requester.cluster_roles.assign(cluster_roles.begin(), cluster_roles.end());
  co_return requester;
}

}  // namespace keelson::policy::serve
