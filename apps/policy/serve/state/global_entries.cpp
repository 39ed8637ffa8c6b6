#include "apps/policy/serve/state/global_entries.h"

#include <algorithm>
#include <map>

#include "keelson/async/scope.h"
#include "keelson/base/text.h"

#include "apps/policy/engine/functions/functions.h"

namespace keelson::policy::serve {
namespace {

constexpr Duration kRetryGlobalAfter = 5s;
constexpr Duration kFirstLoadTimeout = 15s;

Result<Duration> refresh_interval(const Value& call) {
  if (!call.contains("refreshInterval")) return Duration(10min);
  const Result<Duration> interval = parse_duration(call["refreshInterval"].as_string());
  if (interval && *interval > 0s) return std::max<Duration>(*interval, 1s);
  return fail("spec.apiCall.refreshInterval: must be a positive duration, such as 30s");
}

Answers without_entry(const Globals& globals, std::string_view name) {
  Answers answers = *globals.latest();
  std::erase_if(answers, [&](const auto& answer) {
    return answer.first == name || answer.first.starts_with(std::string(name) + ".");
  });
  return answers;
}

void publish_entry(const Globals& globals, const Object& entry, const Result<Value>& data) {
  Answers answers = without_entry(globals, entry.name());
  answers.emplace(entry.name(), data);
  for (const Value& projection : entry.at({"spec", "projections"}).items()) {
    const auto project = [&]() -> Result<Value> {
      KEELSON_TRY(const auto expression, compile_jmespath(projection["jmesPath"].as_string()));
      return data ? expression.evaluate(*data) : data;
    };
    answers.emplace(fmt::format("{}.{}", entry.name(), projection["name"].as_string()), project());
  }
  globals.publish(std::move(answers));
}

// After a failure the last data stay.
Task<> poll_entry(Client client, const Settings* settings, Object entry, Globals globals) {
  const Value& written = entry.at({"spec", "apiCall"});
  ApiCall call{.url = std::string(written["urlPath"].as_string()), .service = written["service"]};
  if (!call.service.is_null()) call.url = call.service["url"].as_string();
  if (written["method"].as_string() == "POST") call.method = "POST";
  for (const Value& pair : written["data"].items()) {
    call.body = call.body.with(pair["key"].as_string(), pair["value"]);
  }
  const Duration interval = refresh_interval(written).value_or(10min);
  for (bool has_data = false;;) {
    const Result<Value> data = co_await with_timeout(1min, perform(client, settings, call));
    if (data || !has_data) publish_entry(globals, entry, data);
    has_data |= data.has_value();
    co_await sleep_for(data ? interval : std::min(interval, kRetryGlobalAfter));
  }
}

Task<> watch_entry(Client client, Object entry, Globals globals) {
  const Value& written = entry.at({"spec", "kubernetesResource"});
  const Resource resource{.group = std::string(written["group"].as_string()),
                          .version = std::string(written["version"].as_string()),
                          .plural = std::string(written["resource"].as_string())};
  Result<Resource> served = co_await client.find_resource(resource.qualified_name());
  while (!served) {
    publish_entry(globals, entry, served.error());
    co_await sleep_for(kRetryGlobalAfter * 6);
    served = co_await client.find_resource(resource.qualified_name());
  }
  served->version = resource.version;
  Signal changed;
  bool is_stale = false;
  const Cache cache(
      client, {.query = {.resource = *served, .ns = std::string(written["namespace"].as_string())}},
      [&](std::span<const Change> /*changes*/) {
        is_stale = true;
        changed.notify();
      });
  while (true) {
    while (!std::exchange(is_stale, false)) co_await changed.wait();
    std::vector<Value> objects;
    for (const Object& object : cache.snapshot().list()) objects.push_back(object.value());
    publish_entry(globals, entry, Value::take_array(objects));
    co_await sleep_for(200ms);
  }
}

}  // namespace

Result<> check_global_entry(const Value& document) {
  const Value& spec = document["spec"];
  const Value& call = spec["apiCall"];
  const Value& resource = spec["kubernetesResource"];
  if (call.is_map() == resource.is_map()) {
    return fail("spec: needs exactly one of kubernetesResource and apiCall");
  }
  if (resource.is_map() && !(resource["version"].is_string() && resource["resource"].is_string())) {
    return fail("spec.kubernetesResource: needs a version and a resource");
  }
  if (call.is_map() && call["urlPath"].is_string() == call["service"]["url"].is_string()) {
    return fail("spec.apiCall: needs exactly one of urlPath and service");
  }
  KEELSON_CHECK(refresh_interval(call));
  for (const Value& projection : spec["projections"].items()) {
    const auto compiled = compile_jmespath(projection["jmesPath"].as_string());
    if (!compiled) {
      return compiled.error().within("spec.projections: " + quote(projection["name"].as_string()));
    }
  }
  return {};
}

Task<> keep_global_entries(Client client, Published<PolicySet> policies, const Settings* settings,
                           Globals globals) {
  struct Kept {
    Object entry;
    std::unique_ptr<Scope> keeping;
  };
  std::map<Key, Kept> kept;
  for (std::shared_ptr<const PolicySet> policy_set;;) {
    policy_set = co_await policies.next(policy_set);
    std::erase_if(kept, [&](const auto& old) {
      const Object* entry = policy_set->global_entries.get(old.first);
      if (entry == nullptr) globals.publish(without_entry(globals, old.first.name()));
      return entry == nullptr || !has_same_content(*entry, old.second.entry);
    });
    for (const auto& [key, entry] : policy_set->global_entries.objects()) {
      if (kept.contains(key)) continue;
      Scope& scope =
          *kept.emplace(key, Kept{entry, std::make_unique<Scope>()}).first->second.keeping;
      if (const Result<> checked = check_global_entry(entry.value()); !checked) {
        publish_entry(globals, entry, checked.error());
        continue;
      }
      scope.spawn(entry["spec"]["apiCall"].is_map() ? poll_entry(client, settings, entry, globals)
                                                    : watch_entry(client, entry, globals));
    }
  }
}

Task<> await_global_entries(Snapshot entries, Globals globals) {
  const Instant deadline = now() + kFirstLoadTimeout;
  for (const auto& [key, entry] : entries.objects()) {
    auto answers = globals.latest();
    while (!answers->contains(key.name()) && now() < deadline)
      answers = co_await globals.next(answers, deadline);
  }
}

}  // namespace keelson::policy::serve
