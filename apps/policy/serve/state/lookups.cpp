#include "apps/policy/serve/state/lookups.h"

#include <algorithm>

#include "keelson/api/names.h"
#include "keelson/api/paths.h"
#include "keelson/async/scope.h"
#include "keelson/base/percent_encoding.h"
#include "keelson/base/text.h"
#include "keelson/http/client.h"
#include "keelson/http/url.h"
#include "keelson/value/json.h"

#include "apps/policy/registry/images.h"
#include "apps/policy/serve/state/shared_lookups.h"

namespace keelson::policy::serve {
namespace {

constexpr std::size_t kLookupsAtOnce = 64;

std::string name_of_call(const ApiCall& call) {
  if (call.image) return call.image->name();
  if (call.method == "GET" && call.service.is_null()) return call.url;
  return to_json(Value::array({call.method, call.url, call.body, call.service, call.wants_status}));
}

const Result<Value>* find_answer(const Answers* answers, std::string_view name) {
  if (answers == nullptr) return nullptr;
  const auto found = answers->find(name);
  return found != answers->end() ? &found->second : nullptr;
}

http::Request request_for(const ApiCall& call, std::string target) {
  http::Request request{.method = call.method, .target = std::move(target)};
  if (call.method == "POST") {
    request.body = to_json(call.body.is_null() ? Value::map() : call.body);
    request.headers.set("content-type", "application/json");
  }
  for (const Value& header : call.service["headers"].items()) {
    request.headers.set(header["key"].as_string(), header["value"].as_string());
  }
  return request;
}

// It sends none of keelson's credentials, and follows no redirect.
Task<Result<Value>> call_service(const Settings* settings, ApiCall call) {
  KEELSON_CO_TRY(const http::Url url, http::Url::parse(call.url));
  if (!may_call(*settings, url)) {
    co_return fail("the host {} is not among --allow-service-hosts", quote(url.host));
  }
  const std::string host = url.host.contains(':') ? "[" + url.host + "]" : url.host;
  KEELSON_CO_TRY(const auto client,
                 http::Client::make(
                     {.url = fmt::format("{}://{}:{}", url.scheme, host, url.port),
                      .tls = {.authorities = std::string(call.service["caBundle"].as_string())}}));
  const std::string target = url.target.starts_with('/') ? url.target : "/" + url.target;
  KEELSON_CO_TRY(http::Response response, co_await client->send(request_for(call, target)));
  const bool takes_any_answer = call.wants_status && settings->kyverno_compat;
  if (response.status / 100 != 2 && !takes_any_answer)
    co_return fail("{} answered {}", host, response.status);
  KEELSON_CO_TRY(const std::string body, co_await response.body.read_all(kMaxServiceAnswerBytes));
  Result<Value> answer = parse_json(body);
  if (takes_any_answer || (call.wants_status && answer && answer->is_map())) {
    answer = with_status(answer.value_or(Value()), response.status);
  }
  co_return answer;
}

Task<> add_answer(LookupOptions options, ApiCall call, Semaphore* turns, Result<Value>* answer) {
  std::size_t* bytes = &options.results->looked_up_bytes;
  const Semaphore::Permit turn = co_await turns->acquire();
  if (*bytes <= kMaxLookedUpBytes) {
    // The image service shares its own work, and sets its own limits.
    if (options.shared != nullptr && !call.image) {
      *answer = co_await options.shared->answer(options, name_of_call(call), call);
    } else {
      *answer = co_await perform(options.client, options.settings, std::move(call));
    }
    if (*answer) *bytes += (*answer)->weight();
  }
  if (*bytes > kMaxLookedUpBytes) {
    *answer = fail("more than {} MiB are looked up", kMaxLookedUpBytes >> 20U);
  }
}

}  // namespace

bool may_call(const Settings& settings, const http::Url& url) {
  return std::ranges::any_of(settings.service_hosts, [&](const std::string& allowed) {
    return equal_ignoring_case(allowed, url.host) ||
           equal_ignoring_case(allowed, fmt::format("{}:{}", url.host, url.port));
  });
}

Error not_loaded() { return Error("it has yet to be looked up", kNotLoaded); }

Error too_late() { return Error("no answer came in time", "Timeout"); }

Result<Value> LookupCluster::get(std::string_view api_version, std::string_view kind,
                                 std::string_view ns, std::string_view name) {
  if (kind == "Namespace" && (api_version.empty() || api_version == "v1")) {
    // One that is missing may be newer than the cache.
    if (const Object* cached = lookups_.namespaces.get(Key("", name))) return cached->value();
  }
  const Result<Resource> resource = api_.require(api_version, kind);
  if (!resource) return noting_failure(resource.error());
  if (!is_path_segment(name) || (resource->namespaced && !is_dns_label(ns))) {
    return Error(fmt::format("no {} can be named {}", kind, quote(Key(ns, name).text())),
                 "NotFound", 404);
  }
  KEELSON_TRY(std::string path, api_path(*resource, ns, name));
  return call({.url = std::move(path)});
}

Result<std::vector<Value>> LookupCluster::select(std::string_view api_version,
                                                 std::string_view kind, std::string_view ns,
                                                 const LabelSelector& labels) {
  const Result<Resource> resource = api_.require(api_version, kind);
  if (!resource) return noting_failure(resource.error()).error();
  std::vector<Value> items;
  if (!ns.empty() && !is_dns_label(ns)) return items;
  KEELSON_TRY(std::string path, api_path(*resource, ns));
  if (!labels.requirements().empty()) path += "?labelSelector=" + percent_encode(labels.text());
  KEELSON_TRY(const Value list, call({.url = std::move(path)}));
  const Value version = resource->api_version();
  for (const Value& item : list["items"].items()) {
    // A value with a comma in it reads as another selector on the server.
    if (!labels.matches(item.at({"metadata", "labels"}))) continue;
    items.push_back(item.with("apiVersion", version).with("kind", kind));
  }
  return items;
}

Result<Value> LookupCluster::call(const ApiCall& call) {
  const std::string name = name_of_call(call);
  for (const Answers* answers : {&lookups_.looked_up, lookups_.watched.get()}) {
    if (const Result<Value>* answer = find_answer(answers, name)) return noting_failure(*answer);
  }
  if (lookups_.looked_up.size() >= kMaxLookups) {
    return noting_failure(fail("more than {} things are looked up", kMaxLookups));
  }
  if (lookups_.looked_up.size() + wanted_.size() < kMaxLookups) wanted_.push_back(call);
  return not_loaded();
}

Result<Value> LookupCluster::global_entry(std::string_view name) {
  const Result<Value>* answer = find_answer(lookups_.globals.get(), name);
  return noting_failure(answer != nullptr
                            ? *answer
                            : Error("no GlobalContextEntry gives " + quote(name), "NotFound"));
}

Result<ImageAnswer> LookupCluster::image(const ImageQuery& query) {
  if (!lookups_.images) return Cluster::image(query);
  const std::string name = query.name();
  std::optional<Value> answer;
  if (!lookups_.looked_up.contains(name)) answer = lookups_.images->recall(name);
  if (!answer) {
    KEELSON_TRY(answer, call({.image = std::make_shared<const ImageQuery>(query)}));
  }
  if (query.want == ImageQuery::Want::attestations &&
      answer->contains(registry::Images::kIsCached)) {
    const auto uncached = std::make_shared<ImageQuery>(query);
    uncached->uses_cache = false;
    const Result<Value>* fresh = find_answer(&lookups_.looked_up, uncached->name());
    if (fresh == nullptr) refetches_.push_back({.image = uncached});
    if (fresh != nullptr) answer = fresh->value_or(*answer);
  }
  return ImageAnswer::of(*answer);
}

Result<Value> LookupCluster::noting_failure(Result<Value> answer) {
  if (!answer && answer.error().code() != 404) has_failed_ = true;
  return answer;
}

Task<Result<Value>> perform(Client client, const Settings* settings, ApiCall call) {
  if (call.image) co_return co_await settings->images->ask(call.image);
  if (!call.service.is_null()) co_return co_await call_service(settings, std::move(call));
  if (!call.url.starts_with('/')) call.url.insert(0, "/");
  co_return co_await client.call(request_for(call, call.url));
}

Task<> look_up(LookupOptions options, std::vector<ApiCall> calls) {
  const Error late = too_late();
  // Each has its own limit, so that a silent service holds up no call to the API server.
  Semaphore api_turns(kLookupsAtOnce);
  Semaphore service_turns(kLookupsAtOnce);
  Scope scope;
  for (ApiCall& call : calls) {
    const auto [answer, is_new] = options.results->looked_up.try_emplace(name_of_call(call), late);
    if (is_new && now() < options.deadline) {
      Semaphore* turns = call.service.is_null() && !call.image ? &api_turns : &service_turns;
      scope.spawn(add_answer(options, std::move(call), turns, &answer->second));
    }
  }
  co_await with_deadline(options.deadline, scope.join());
}

}  // namespace keelson::policy::serve
