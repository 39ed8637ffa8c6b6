#include "apps/controller_manager/identity/tokens/legacy_cleaner.h"

#include <algorithm>

#include "keelson/types/core_v1.h"

#include "apps/controller_manager/identity/tokens/secrets.h"
#include "apps/controller_manager/workloads/times.h"

namespace keelson::controller_manager::identity {
namespace {

constexpr std::string_view kLastUsed = "kubernetes.io/legacy-token-last-used";
constexpr std::string_view kInvalidSince = "kubernetes.io/legacy-token-invalid-since";
// It bounds the memory of one run.
constexpr std::size_t kPodsPerRun = 100;

// The API server writes into it the day on which it began to label the tokens that are used.
Key tracking_key() {
  return {"kube-system", "kube-apiserver-legacy-service-account-token-tracking"};
}

std::optional<Timestamp> end_of_day(std::string_view date) {
  const std::optional<Timestamp> start = any_time_in(fmt::format("{}T00:00:00Z", date));
  return start ? std::optional(*start + 24h) : std::nullopt;
}

// Volumes, containers and image pulls all name a Secret under one of these keys.
bool mentions_secret(const Value& part, std::string_view name) {
  const auto is_named = [&](const Value& reference) { return reference["name"] == name; };
  return std::ranges::any_of(part.items(),
                             [&](const Value& item) { return mentions_secret(item, name); }) ||
         std::ranges::any_of(part.members(), [&](const Member& member) {
           const std::string_view key = member.name();
           if (key == "secretName") return member.value == name;
           if (key == "imagePullSecrets")
             return std::ranges::any_of(member.value.items(), is_named);
           const bool is_reference = key == "secret" || key == "secretRef" ||
                                     key == "secretKeyRef" || key == "nodePublishSecretRef";
           return (is_reference && is_named(member.value)) || mentions_secret(member.value, name);
         });
}

Plan waiting_for_pod(const Object& pod) {
  return Plan()
      .remember(Value::map({{"user", identity_of(pod).value()}}))
      .waiting_for(fmt::format("the end of the Pod {}, which uses it", pod.name()));
}

// Gives `action` if no Pod uses the Secret. Few clusters ever get here, so no Pod's spec is cached
// for it. The namespace's Pods are fetched, over several runs if they are many, and the key
// remembers either those that do not use the Secret, or one that does.
Result<Plan> unless_mounted(const Object& secret, View& view, Plan action) {
  const Value memory = view.remembered();
  if (const Object user(memory["user"]); !user.uid().empty()) {
    const std::optional<Object> pod = view.get(resources::pods(), user.key());
    if (pod && pod->uid() == user.uid()) return waiting_for_pod(*pod);
  }
  const std::vector<Object> pods = view.list(resources::pods(), secret.ns());
  std::vector<Member> others;
  std::optional<Error> pending;
  std::size_t fetched = 0;
  for (const Object& cached : pods) {
    if (!memory["others"].contains(cached.uid())) {
      if (++fetched > kPodsPerRun) continue;
      const Result<Object> pod = view.whole(cached);
      if (!pod) pending = pod.error();
      if (pod && mentions_secret((*pod)["spec"], secret.name())) return waiting_for_pod(cached);
    }
    others.push_back({cached.uid(), true});
  }
  if (pending) return *pending;
  const Value read = Value::take_map(others);
  if (read.size() < pods.size()) {
    return Plan()
        .remember(Value::map({{"others", read}}))
        .requeue_after(0s)
        .waiting_for("the rest of its namespace's Pods to be read");
  }
  const auto is_unread = [](const Object& pod, const Value& uids) {
    return !uids.contains(pod.uid());
  };
  return action.require_none(resources::pods(), Key(secret.ns(), ""), "is new", {is_unread, read})
      .remember({});
}

Result<Plan> reconcile_legacy_token(const Object& cached, View& view, const Duration& period) {
  if (!names_an_account(cached) || cached.is_deleting()) return Plan();
  // An account lists the token that Kubernetes made for it, and not those that users make.
  const std::optional<Object> account = account_of(cached, view);
  if (!account || !lists_secret(*account, cached.name())) return Plan();
  const std::optional<Object> tracking = view.get(resources::config_maps(), tracking_key());
  KEELSON_TRY(const Object tracked, tracking ? view.whole(*tracking) : Object(Value()));
  const auto tracked_since = end_of_day(tracked["data"]["since"].as_string());
  if (!tracked_since) return Plan().waiting_for("the API server to track the use of tokens");

  KEELSON_TRY(const Object secret, view.whole(cached));
  const types::core_v1::Secret typed(secret);
  if (typed.type() != kAccountTokenType) return Plan();
  const auto created = time_in(typed.metadata().creation_timestamp());
  const auto used = secret.label(kLastUsed) ? end_of_day(*secret.label(kLastUsed)) : created;
  if (!created || !used)
    return Plan().waiting_for(fmt::format("the label {} to be a date", kLastUsed));
  const auto invalid_since = end_of_day(secret.label(kInvalidSince).value_or(""));
  const Timestamp due =
      seconds_after(std::max({*tracked_since, *created, *used, invalid_since.value_or(*created)}),
                    std::chrono::ceil<std::chrono::seconds>(period).count());
  if (due > view.time()) {
    return Plan()
        .remember({})
        .requeue_after(due - view.time())
        .waiting_for(fmt::format("the time to {} it, at {}",
                                 invalid_since ? "delete" : "invalidate", format_timestamp(due)));
  }
  // Either write names the version that was read, so it fails if the token has just been used.
  Plan action = Plan().require_unchanged(*account).require_unchanged(tracked);
  const std::string today = format_timestamp(view.time()).substr(0, 10);
  return unless_mounted(secret, view,
                        invalid_since
                            ? action.remove(secret)
                            : action.update(secret, secret.with_label(kInvalidSince, today)));
}

}  // namespace

Controller legacy_token_cleaner(Duration period) {
  std::vector<CacheOptions> caches = account_token_caches();
  caches.push_back(config_map_cache(tracking_key()));
  caches.push_back({.query = {.resource = resources::pods()}, .fields = {"metadata.name"}});
  return {.name = "legacy-service-account-token-cleaner",
          .resource = resources::secrets(),
          .reconcile = ObjectReconciler(reconcile_legacy_token, period),
          .wanted = names_an_account,
          .concurrency = 1,
          .caches = std::move(caches)};
}

}  // namespace keelson::controller_manager::identity
