#include "apps/policy/serve/state/global_entries.h"

#include <algorithm>
#include <map>

#include "keelson/async/scope.h"
#include "keelson/base/metrics.h"
#include "keelson/base/text.h"
#include "keelson/cache/cache.h"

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

using EntryStates = Published<GlobalEntryStates>;

void publish_states(const EntryStates& states, GlobalEntryStates next) {
  metrics::Gauge("keelson_global_context_entries_failing",
                 "GlobalContextEntries whose data are missing or stale.")
      .set(static_cast<double>(std::ranges::count_if(
          next, [](const auto& state) { return !state.second.problem.empty(); })));
  states.publish(std::move(next));
}

// Each new state is a write to the entry's status, so a lasting one is renewed only now and then.
void note_state(const EntryStates& states, const Object& entry, const Result<>& outcome) {
  const Timestamp time = std::chrono::system_clock::now();
  const std::shared_ptr<const GlobalEntryStates> before = states.latest();
  if (const auto known = before->find(entry.name());
      known != before->end() && has_same_content(known->second.entry, entry) &&
      known->second.problem.empty() == outcome.has_value() &&
      time - known->second.time < (outcome ? Duration(5s) : Duration(5min))) {
    return;
  }
  GlobalEntryStates next = *before;
  next.insert_or_assign(std::string(entry.name()),
                        GlobalEntryState{entry, outcome ? "" : outcome.error().message(), time});
  publish_states(states, std::move(next));
}

// Gives the error of the data, or else of the first projection that fails.
Result<> publish_entry(const Globals& globals, const Object& entry, const Result<Value>& data) {
  Result<> outcome;
  if (!data) outcome = data.error();
  Answers answers = without_entry(globals, entry.name());
  answers.emplace(entry.name(), data);
  for (const Value& projection : entry.at({"spec", "projections"}).items()) {
    const auto project = [&]() -> Result<Value> {
      KEELSON_TRY(const auto expression, compile_jmespath(projection["jmesPath"].as_string()));
      return data ? expression.evaluate(*data) : data;
    };
    const std::string_view name = projection["name"].as_string();
    Result<Value> projected = project();
    // The evaluator's message is left out, since it may quote the data.
    if (outcome && !projected) outcome = fail("the projection {} fails", quote(name));
    answers.emplace(fmt::format("{}.{}", entry.name(), name), std::move(projected));
  }
  globals.publish(std::move(answers));
  return outcome;
}

// After a failure the last data stay.
Task<> poll_entry(Client client, const Settings* settings, Object entry, Globals globals,
                  EntryStates states) {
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
    note_state(states, entry,
               data || !has_data ? publish_entry(globals, entry, data) : data.error());
    has_data |= data.has_value();
    co_await sleep_for(data ? interval : std::min(interval, kRetryGlobalAfter));
  }
}

Task<> watch_entry(Client client, Object entry, Globals globals, EntryStates states) {
  const Value& written = entry.at({"spec", "kubernetesResource"});
  const Resource resource{.group = std::string(written["group"].as_string()),
                          .version = std::string(written["version"].as_string()),
                          .plural = std::string(written["resource"].as_string())};
  Result<Resource> served = co_await client.find_resource(resource.qualified_name());
  while (!served) {
    note_state(states, entry, publish_entry(globals, entry, served.error()));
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
    while (!std::exchange(is_stale, false)) {
      co_await changed.wait_until(cache.is_current() ? Instant::max() : now() + 1s);
      if (cache.broken_for() < kRetryGlobalAfter) continue;
      note_state(states, entry,
                 fail("cannot list and watch {}; the log says why", resource.qualified_name()));
    }
    std::vector<Value> objects;
    for (const Object& object : cache.snapshot().list()) objects.push_back(object.value());
    Result<> outcome = publish_entry(globals, entry, Value::take_array(objects));
    if (cache.state() == Cache::State::absent) {
      outcome = fail("the cluster does not serve {} in version {}", resource.qualified_name(),
                     resource.version);
    }
    if (cache.is_current() || !outcome) note_state(states, entry, outcome);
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
                           Globals globals, Published<GlobalEntryStates> states) {
  struct Kept {
    Object entry;
    std::unique_ptr<Scope> keeping;
  };
  std::map<Key, Kept> kept;
  for (std::shared_ptr<const PolicySet> policy_set;;) {
    if (!policy_set) publish_states(states, {});
    policy_set = co_await policies.next(policy_set);
    std::erase_if(kept, [&](const auto& old) {
      const Object* entry = policy_set->global_entries.get(old.first);
      if (entry == nullptr) {
        globals.publish(without_entry(globals, old.first.name()));
        GlobalEntryStates rest = *states.latest();
        rest.erase(std::string(old.first.name()));
        publish_states(states, std::move(rest));
      }
      return entry == nullptr || !has_same_content(*entry, old.second.entry);
    });
    for (const auto& [key, entry] : policy_set->global_entries.objects()) {
      if (kept.contains(key)) continue;
      Scope& scope =
          *kept.emplace(key, Kept{entry, std::make_unique<Scope>()}).first->second.keeping;
      if (const Result<> checked = check_global_entry(entry.value()); !checked) {
        note_state(states, entry, publish_entry(globals, entry, checked.error()));
        continue;
      }
      scope.spawn(entry["spec"]["apiCall"].is_map()
                      ? poll_entry(client, settings, entry, globals, states)
                      : watch_entry(client, entry, globals, states));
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
