#include <algorithm>
#include <map>
#include <set>

#include "keelson/api/schema.h"
#include "keelson/base/text.h"
#include "keelson/client/api_resources.h"
#include "keelson/value/json.h"

#include "apps/policy/apply/batches.h"
#include "apps/policy/apply/job.h"
#include "apps/policy/engine/wildcard.h"

namespace keelson::policy {
namespace {

// One lookup's answer may lead to further lookups. This bounds the rounds for one resource.
constexpr int kMaxLookupRounds = 50;
constexpr std::size_t kResourcesPerBatch = 128;

// The answers to lookups, keyed by the JSON of each question.
using LookupResults = std::map<std::string, Result<Value>>;

// By apiVersion and kind: the rules that judge the same objects in another version.
using RepeatedRules = std::map<std::pair<std::string, std::string>, std::set<const Rule*>>;

// A batch, which goes to a thread and comes back when it is done or needs look-ups.
struct ClusterBatch {
  std::vector<Value> resources;
  std::size_t finished = 0;
  Findings findings;
  LookupResults answers;
  std::map<std::string, Value> wanted;
  // nullptr for resources from files.
  std::shared_ptr<const RepeatedRules> repeated;
};

Task<Result<Resource>> resolve_kind(Client client, std::string api_version, std::string kind) {
  if (api_version.empty()) co_return co_await client.find_resource(kind);
  co_return co_await client.find_kind(api_version, kind);
}

Task<Result<Value>> list_objects(Client client, Resource resource, std::string ns) {
  const Query query{.resource = resource, .ns = resource.namespaced ? ns : ""};
  KEELSON_CO_TRY(const std::vector<Object> objects, co_await client.list(query));
  std::vector<Value> items;
  for (const Object& object : objects) {
    items.push_back(
        object.value().with("apiVersion", resource.api_version()).with("kind", resource.kind));
  }
  co_return Value::take_array(items);
}

// A question is {apiVersion, kind, namespace} with or without a name, or {method, url, body}.
Task<Result<Value>> answer(Client client, Value question) {
  const Field asked(std::move(question));
  if (asked["url"]) {
    http::Request request{.method = asked["method"].text(), .target = asked["url"].text()};
    if (asked["body"]) {
      request.headers.set("content-type", "application/json");
      request.body = to_json(asked["body"].value());
    }
    co_return co_await client.call(std::move(request));
  }
  KEELSON_CO_TRY(const Resource resource,
                 co_await resolve_kind(client, asked["apiVersion"].text(), asked["kind"].text()));
  const std::string ns = resource.namespaced ? asked["namespace"].text() : "";
  if (!asked["name"]) co_return co_await list_objects(client, resource, ns);
  KEELSON_CO_TRY(const Object object, co_await client.get(resource, Key(ns, asked["name"].text())));
  co_return object.value();
}

// Answers from what was fetched for a batch, and notes what was not.
class PrefetchedCluster : public Cluster {
 public:
  PrefetchedCluster(ClusterBatch& batch, const ClusterFiles& files)
      : batch_(batch), namespaces_(files.namespaces), files_(files) {}

  bool offers(Source source) const override {
    return source != Source::registry || files_.offers(source);
  }
  Result<ImageAnswer> image(const ImageQuery& query) override { return files_.image(query); }

  Result<Value> get(std::string_view api_version, std::string_view kind, std::string_view ns,
                    std::string_view name) override {
    if (kind == "Namespace" && namespaces_.contains(name)) return namespaces_[name];
    return recall(Value::map(
        {{"apiVersion", api_version}, {"kind", kind}, {"namespace", ns}, {"name", name}}));
  }

  Result<std::vector<Value>> list(std::string_view api_version, std::string_view kind,
                                  std::string_view ns) override {
    KEELSON_TRY(
        const Value found,
        recall(Value::map({{"apiVersion", api_version}, {"kind", kind}, {"namespace", ns}})));
    return std::vector<Value>(found.items().begin(), found.items().end());
  }

  Result<Value> call(const ApiCall& call) override {
    if (!call.service.is_null()) return fail("apiCall.service is not supported by `apply`");
    const bool reviews = call.url.starts_with("/apis/authorization.k8s.io/") &&
                         call.url.ends_with("reviews") && !call.url.contains("..");
    if (!call.url.starts_with('/') || (call.method != "GET" && !reviews)) {
      return fail("`apply` only reads the cluster, and refuses {} {}", call.method,
                  quote(call.url));
    }
    return recall(Value::map({{"method", call.method}, {"url", call.url}, {"body", call.body}}));
  }

  Result<Value> global_entry(std::string_view /*name*/) override {
    return fail("globalReference is not supported by `apply`");
  }

 private:
  Result<Value> recall(const Value& question) {
    std::string key = to_json(question);
    if (const auto found = batch_.answers.find(key); found != batch_.answers.end())
      return found->second;
    batch_.wanted.emplace(std::move(key), question);
    return Error("not loaded yet", kNotLoaded);
  }

  ClusterBatch& batch_;
  Value namespaces_;
  FileCluster files_;
};

void drop_repeated(ResourceResult& evaluated, const RepeatedRules& repeated) {
  const Field object(evaluated.resource);
  const auto rules = repeated.find({object["apiVersion"].text(), object["kind"].text()});
  if (rules == repeated.end()) return;
  for (PolicyResult& result : evaluated.results) {
    std::erase_if(result.rules,
                  [&](const RuleResult& one) { return rules->second.contains(one.rule); });
  }
}

ClusterBatch evaluate_until_lookup(const std::shared_ptr<const Job>& job, ClusterBatch batch) {
  PrefetchedCluster cluster(batch, job->cluster);
  for (; batch.finished < batch.resources.size(); ++batch.finished) {
    ResourceResult evaluated =
        evaluate_resource(job->offline, batch.resources[batch.finished], {cluster, cluster});
    if (evaluated.incomplete) break;
    if (batch.repeated) drop_repeated(evaluated, *batch.repeated);
    job->record(evaluated, batch.findings);
  }
  return batch;
}

// `fetched` is shared by all batches, and outlives them.
Task<Result<Findings>> evaluate_with_lookups(std::shared_ptr<const Job> job, ClusterBatch batch,
                                             const Pool* pool, Client client,
                                             LookupResults* fetched) {
  for (int round = 0; round <= kMaxLookupRounds; ++round) {
    const std::size_t finished = batch.finished;
    batch = co_await pool->run(&evaluate_until_lookup, job, std::move(batch));
    if (batch.finished == batch.resources.size()) co_return std::move(batch.findings);
    if (batch.finished > finished) round = 0;
    const std::map<std::string, Value> wanted = std::exchange(batch.wanted, {});
    for (const auto& [key, question] : wanted) {
      if (!fetched->contains(key)) {
        Result<Value> found = co_await answer(client, question);
        fetched->emplace(key, std::move(found));
      }
      batch.answers.emplace(key, fetched->at(key));
    }
  }
  co_return fail("{} needs more than {} rounds of look-ups",
                 identity_of(batch.resources[batch.finished]), kMaxLookupRounds);
}

// A wildcard stands only for built-in kinds.
bool asks_to_list(const Rule& rule, const Resource& resource) {
  return std::ranges::any_of(rule.traits().interests, [&](const Interest& interest) {
    return interest.covers(resource, "") &&
           (!has_wildcard(interest.kind == "*" ? interest.plural : interest.kind) ||
            find_builtin_kind(resource.api_version(), resource.kind) != nullptr);
  });
}

// Each rule judges an object once, in the most preferred of the versions that the rule matches.
struct ListPlan {
  std::vector<Resource> resources;
  RepeatedRules repeated;
};

ListPlan plan_lists(const ApiResources& api, const Policies& policies) {
  ListPlan plan;
  std::map<std::string, std::set<const Rule*>> served;
  for (const ApiResource& entry : api.entries) {
    if (!entry.supports("list")) continue;
    const Resource& resource = entry.resource;
    std::set<const Rule*>& earlier = served[resource.qualified_name()];
    const std::set<const Rule*> repeated = earlier;
    for (const auto& policy : policies) {
      for (const auto& rule : policy->rules) {
        if (asks_to_list(*rule, resource)) earlier.insert(rule.get());
      }
    }
    if (earlier.size() == repeated.size()) continue;
    plan.resources.push_back(resource);
    if (!repeated.empty()) plan.repeated[{resource.api_version(), resource.kind}] = repeated;
  }
  return plan;
}

// A group whose server is down may hold objects that a rule names.
Result<> check_groups(const ApiResources& api, const Policies& policies) {
  for (const std::string& failed : api.failed_group_versions) {
    for (const auto& policy : policies) {
      for (const auto& rule : policy->rules) {
        if (std::ranges::count(rule->traits().interests, failed.substr(0, failed.find('/')),
                               &Interest::group) > 0) {
          return fail("the cluster cannot serve {}, which policy {} matches", failed,
                      policy->key());
        }
      }
    }
  }
  return {};
}

// A kind that the cluster lacks, or that cannot be listed, has no objects.
bool is_absent(const Error& error) { return error.reason() == "NotFound" || error.code() == 405; }

Task<Result<std::vector<Value>>> list_matched(Client client, std::vector<Resource> resources,
                                              ClusterScan scan) {
  std::vector<Value> objects;
  for (const Resource& resource : resources) {
    if (resource.namespaced && scan.only_cluster_scoped) continue;
    const Result<Value> items = co_await list_objects(client, resource, scan.ns);
    if (!items && is_absent(items.error())) continue;
    if (!items) co_return items.error();
    std::ranges::copy_if(items->items(), std::back_inserter(objects), [&](const Value& object) {
      return scan.names.empty() || std::ranges::count(scan.names, name_of(object)) > 0;
    });
  }
  for (const std::string& name : scan.names) {
    if (std::ranges::count(objects, name, name_of) == 0) {
      co_return fail("{} is neither a file nor an object that the policies match", quote(name));
    }
  }
  co_return objects;
}

}  // namespace

Task<Result<Findings>> evaluate_cluster(std::shared_ptr<const Job> job, ClusterScan scan) {
  KEELSON_CO_TRY(ClusterConfig config,
                 ClusterConfig::load_as_kubectl(scan.kubeconfig, scan.context));
  KEELSON_CO_TRY(const Client client, Client::make(std::move(config)));
  std::vector<Value> resources = std::exchange(scan.resources, {});
  const std::size_t from_files = resources.size();
  std::shared_ptr<const RepeatedRules> repeated;
  if (resources.empty() || !scan.names.empty()) {
    KEELSON_CO_TRY(const ApiResources api, co_await discover_resources(client));
    KEELSON_CO_CHECK(check_groups(api, job->offline.policies));
    ListPlan plan = plan_lists(api, job->offline.policies);
    repeated = std::make_shared<const RepeatedRules>(std::move(plan.repeated));
    Job informed = *job;
    for (const Resource& resource : plan.resources) informed.offline.add_kind(resource);
    job = std::make_shared<const Job>(std::move(informed));
    KEELSON_CO_TRY(const auto listed, co_await list_matched(client, plan.resources, scan));
    resources.insert(resources.end(), listed.begin(), listed.end());
  }
  std::vector<ClusterBatch> batches;
  for (std::size_t i = 0; i < resources.size(); ++i) {
    if (i % kResourcesPerBatch == 0 || i == from_files) {
      batches.push_back({.repeated = i < from_files ? nullptr : repeated});
    }
    batches.back().resources.push_back(std::move(resources[i]));
  }
  LookupResults fetched;
  co_return co_await evaluate_batches(batches.size(), [&](const Pool* pool, std::size_t index) {
    return evaluate_with_lookups(job, std::move(batches[index]), pool, client, &fetched);
  });
}

}  // namespace keelson::policy
