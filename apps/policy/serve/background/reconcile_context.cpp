#include "apps/policy/serve/background/reconcile_context.h"

#include <algorithm>

#include "apps/policy/serve/background/rule_outcomes.h"

namespace keelson::policy::serve {
namespace {

constexpr Duration kLookupTimeout = 30s;
constexpr Duration kDemandDelay = 100ms;

// The config is its controller's, which outlives every run.
Task<Result<Plan>> decide_with_lookups(Key key, View view, Client client,
                                       const ControllerConfig* config) {
  LookupResults lookups{.globals = config->globals.latest()};
  const std::string part = config->part_of(key, view.resource());
  const std::shared_ptr<const BackgroundRules> first = view.read(config->background, part);
  Result<Plan> plan;
  co_await evaluate_with_lookups({client, &first->settings, now() + kLookupTimeout, &lookups}, [&] {
    const std::shared_ptr<const BackgroundRules> background = config->background.latest();
    ReconcileContext context(view, *config, *background, lookups);
    plan = background->policy_set->is_loaded ? config->decide(key, context) : Plan();
    for (const Resource& resource : context.demanded()) config->demands.send(resource);
    if (context.is_waiting()) plan = not_loaded();
    if (!context.demanded().empty()) plan = Plan().requeue_after(kDemandDelay);
    const bool can_go_on = context.demanded().empty() && !context.is_waiting();
    if (can_go_on && !context.wanted().empty()) return context.wanted();
    if (context.demanded().empty()) pass_on_outcome(key, context, *config, plan);
    return std::vector<ApiCall>();
  });
  co_return plan;
}

}  // namespace

Result<> ReconcileContext::require(const Resource& resource) {
  has_read_caches_ = true;
  const std::optional<Cache::State> state = view_.state(resource);
  if (!state) {
    if (is_report(resource)) return fail("reports cannot be generated");
    demanded_.insert(resource);
    return not_loaded();
  }
  if (state == Cache::State::synced) return {};
  if (state == Cache::State::absent) {
    return noting_failure(fail("the cluster does not serve {}", resource.qualified_name())).error();
  }
  // Reading a cache that is not ready voids this run, so the error does not count as a failure.
  view_.get(resource, Key());
  awaited_.insert(resource);
  is_waiting_ = true;
  return not_loaded();
}

Result<> ReconcileContext::require_target(const Resource& resource) {
  KEELSON_CHECK(require(resource));
  if (background_.targets.contains(resource)) return {};
  demanded_.insert(resource);
  return not_loaded();
}

void ReconcileContext::note_run(Run run) {
  if (!run_ || is_mismatch(run_->outcome.rules)) run_ = std::move(run);
}

Result<Object> ReconcileContext::whole(const Object& cached) {
  Result<Object> object = view_.whole(cached);
  if (object) return object;
  is_waiting_ = true;
  return not_loaded();
}

bool ReconcileContext::prove_reads(Plan& plan, const PolicyRef& policy) const {
  const std::optional<Object> cached = view_.get(policy.resource, policy.key);
  const auto& entries = background_.policy_set->entries;
  const auto entry = std::ranges::find_if(entries, [&](const PolicySet::Entry& each) {
    return each.object.key() == policy.key && each.object.kind() == policy.resource.kind;
  });
  if (cached ? entry == entries.end() || !entry->policy || !has_same_content(entry->object, *cached)
             : entry != entries.end()) {
    plan.requeue_after(1s);
    return false;
  }
  plan.require_as_read(policy.resource, policy.key, cached);
  for (const auto& [id, object] : read_) plan.require_as_read(id.first, id.second, object);
  return true;
}

const Resource* ReconcileContext::followed(std::string_view api_version,
                                           std::string_view kind) const {
  const auto entry = std::ranges::find_if(api().entries, [&](const ApiResource& each) {
    return each.resource.kind == kind &&
           (api_version.empty() || each.resource.api_version() == api_version);
  });
  if (entry == api().entries.end() || !entry->supports("watch")) return nullptr;
  const Resource& resource = entry->resource;
  const bool is_followed =
      resource == resources::namespaces() ||
      (resource == resources::config_maps() &&
       config_.follows != ControllerConfig::Follows::namespaces) ||
      (config_.follows == ControllerConfig::Follows::everything && !is_report(resource));
  return is_followed ? &resource : nullptr;
}

Result<Value> ReconcileContext::get(std::string_view api_version, std::string_view kind,
                                    std::string_view ns, std::string_view name) {
  const Resource* resource = followed(api_version, kind);
  if (resource == nullptr) return LookupCluster::get(api_version, kind, ns, name);
  KEELSON_CHECK(require(*resource));
  const Key key(resource->namespaced ? ns : "", name);
  const std::optional<Object> cached = view_.get(*resource, key);
  if (cached || *resource != resources::namespaces()) read_.try_emplace({*resource, key}, cached);
  if (cached) {
    KEELSON_TRY(const Object object, whole(*cached));
    return object.value();
  }
  // An object may be seen before its namespace, and a selector must not then fail to match.
  if (*resource == resources::namespaces()) return LookupCluster::get(api_version, kind, ns, name);
  return Error(fmt::format("there is no {} {}", kind, key.text()), "NotFound", 404);
}

Result<std::vector<Value>> ReconcileContext::select(std::string_view api_version,
                                                    std::string_view kind, std::string_view ns,
                                                    const LabelSelector& labels) {
  const Resource* resource = config_.follows == ControllerConfig::Follows::everything
                                 ? followed(api_version, kind)
                                 : nullptr;
  if (resource == nullptr) return LookupCluster::select(api_version, kind, ns, labels);
  KEELSON_CHECK(require(*resource));
  std::vector<Value> objects;
  // It goes on past one that is pending, so that all are fetched before the next run.
  const bool has_labels = background_.labelled.contains(*resource);
  for (const Object& cached : view_.list(*resource, resource->namespaced ? ns : "",
                                         has_labels ? labels : LabelSelector())) {
    const Result<Object> object = whole(cached);
    if (object && labels.matches(object->labels())) objects.push_back(object->value());
  }
  if (is_waiting_) return not_loaded();
  return objects;
}

AsyncReconciler reconciler_for(ControllerConfig config) {
  const auto run = [](Key key, View view, Client client, const ControllerConfig& kept) {
    return decide_with_lookups(std::move(key), std::move(view), std::move(client), &kept);
  };
  return {run, std::move(config)};
}

Request request_about(const Object& object, const Resource& resource, Operation operation) {
  const Value kind = Value::map(
      {{"group", resource.group}, {"version", resource.version}, {"kind", resource.kind}});
  return {.operation = operation,
          .object = object.value(),
          .old_object = operation == Operation::update ? object.value() : Value(),
          .resource = resource,
          .ns = std::string(object.ns()),
          .admission = Value::map({{"name", object.name()}, {"kind", kind}})};
}

}  // namespace keelson::policy::serve
