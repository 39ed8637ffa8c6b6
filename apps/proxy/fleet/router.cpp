#include "apps/proxy/fleet/router.h"

#include <algorithm>

#include "keelson/base/text.h"
#include "keelson/value/json.h"

#include "apps/proxy/fleet/refusals.h"
#include "apps/proxy/fleet/rewrite.h"
#include "apps/proxy/fleet/search_api.h"
#include "apps/proxy/fleet/unwrap.h"
#include "apps/proxy/fleet/view/events.h"
#include "apps/proxy/fleet/view/merged_list.h"
#include "apps/proxy/fleet/view/merged_watch.h"
#include "apps/proxy/serve/replies.h"

namespace keelson::proxy::fleet {
namespace {

http::Response fault_reply(const Error& error) {
  if (error.code() == 0) return status_reply(400, "BadRequest", error.message());
  return status_reply(error.code(), error.reason(), error.message());
}

void audit_decision(const Call& call, const std::vector<std::string>& allowing) {
  call.annotate("authorization.k8s.io/decision", allowing.empty() ? "forbid" : "allow");
  call.annotate("keelson.dev/clusters", join(allowing, ","));
}

// A watch that is served on a remembered permission gets a short timeout. Otherwise it could
// outlast the member's outage without being authorized again.
void shorten_watch(Attributes& asked) {
  constexpr std::int64_t kMaxSeconds = 30;
  const std::int64_t seconds = parse_integer(asked.target.parameter("timeoutSeconds")).value_or(0);
  if (asked.verb != "watch" || (seconds > 0 && seconds <= kMaxSeconds)) return;
  std::erase_if(asked.target.parameters,
                [](const auto& given) { return given.first == "timeoutSeconds"; });
  asked.target.parameters.emplace_back("timeoutSeconds", std::to_string(kMaxSeconds));
}

// Sends the call to one member. It always impersonates the user, so that no token leaves the home
// cluster.
Task<http::Response> pass_on(std::shared_ptr<MemberClient> member, AccessDecision decision,
                             Call* call, bool is_inferred) {
  const Attributes& asked = call->attributes;
  if (!decision.is_allowed()) {
    if (decision.kind == AccessDecision::Kind::refused) {
      audit_decision(*call, {});
      co_return forbidden_reply(decision.user, asked, decision.reason);
    }
    co_return status_reply(503, "ServiceUnavailable",
                           (decision.kind == AccessDecision::Kind::no_answer
                                ? "no answer from the cluster "
                                : "the proxy cannot sign in to the cluster ") +
                               member->name());
  }
  audit_decision(*call, {member->name()});
  if (const Result<> checked = check_no_search_terms(asked); !checked) {
    co_return fault_reply(checked.error());
  }
  const bool is_tunnel = asked.subresource == "proxy" || asked.verb == "proxy";
  if (asked.is_resource && !is_tunnel && (is_inferred || !asked.is_read())) {
    const Result<> unwrapped = unwrap(call->request, {member->name(), is_inferred});
    if (!unwrapped) co_return fault_reply(unwrapped.error());
  }
  if (decision.kind == AccessDecision::Kind::allowed_before) shorten_watch(call->attributes);
  http::Response reply = co_await member->upstream().answer(call, decision.user);
  keep_prefix(reply, *call, member->url());
  if (decision.kind == AccessDecision::Kind::allowed_before) {
    add_warning(reply, "may be out of date, since they do not answer: " + member->name());
  }
  co_return reply;
}

Task<http::Response> ask_member(std::shared_ptr<MemberClients> members, Call* call) {
  const std::string name = call->prefix.substr(kClustersPath.size());
  const std::vector<std::shared_ptr<MemberClient>> all = members->all();
  const auto found = std::ranges::find(all, name, &MemberClient::name);
  if (found == all.end()) {
    co_return status_reply(404, "NotFound", fmt::format("no member is named {}", quote(name)));
  }
  const Attributes& asked = call->attributes;
  const bool accepts_stale = asked.is_read() && asked.subresource.empty() &&
                             !asked.target.parameter("resourceVersion").empty() &&
                             (*found)->cacher_for(asked);
  AccessDecision decision =
      co_await (*found)->authorize({call->caller, call->user, asked, accepts_stale});
  co_return co_await pass_on(*found, std::move(decision), call, false);
}

struct FoundObject {
  const MemberResult* result = nullptr;
  EntryPtr entry;
};

// Looks for the named object in the members in which the caller may see it or act on it. The result
// has no entry when none has it, and is a Conflict when several do.
Result<FoundObject> find_object(const MergedRequest& request, const FanOut& fan_out) {
  const Key key(request.read.ns, request.read.name);
  FoundObject found;
  std::vector<std::string> names;
  for (const MemberResult& result : fan_out.results) {
    if (!result.has_contents() || !result.shows(key, request.search)) continue;
    if (EntryPtr entry = result.snapshot->contents.find(key)) {
      found = {&result, std::move(entry)};
      names.push_back(result.member->name());
    }
  }
  if (names.size() <= 1) return found;
  return Error(
      fmt::format("{} {} is in the clusters {}: choose one with /clusters/NAME",
                  request.resource().qualified_name(), quote(key.name()), join(names, ", ")),
      "Conflict", 409);
}

Task<http::Response> answer_by_name(const MergedRequest* request, const FanOut* fan_out,
                                    Call* call) {
  const Result<FoundObject> found = find_object(*request, *fan_out);
  if (!found) co_return fault_reply(found.error());
  if (!found->entry) co_return not_found_reply(request->resource(), request->read.name);
  const MemberResult& result = *found->result;
  if (call->attributes.verb != "get" || !call->attributes.subresource.empty()) {
    co_return co_await pass_on(result.member, result.decision, call, true);
  }
  const std::string version = vector_text({{result.member->name(), found->entry->version()}});
  const Rendering rendering{.metadata_only = request->read.metadata_only,
                            .version = version,
                            .annotation = result.member->annotation()};
  const Layout& layout = result.cacher->layout();
  std::string json;
  if (const std::optional<Table> table = co_await fan_out->table(request)) {
    table->append_whole(json, *found->entry, layout, result.member->name(), rendering);
  } else {
    found->entry->append_to(json, layout, rendering);
  }
  co_return object_reply(request->read, std::move(json));
}

Result<MergedRequest> merged_request_of(const Call& call, std::shared_ptr<const Layout> layout) {
  const Attributes& asked = call.attributes;
  const bool is_search_path = call.prefix == kSearchPath;
  if (asked.is_read() && asked.subresource.empty()) {
    return MergedRequest::of_read(call, std::move(layout), is_search_path);
  }
  if (is_search_path) return Error("the search path takes reads only", "MethodNotAllowed", 405);
  KEELSON_CHECK(check_no_search_terms(asked));
  if (asked.is_name_in_path) return MergedRequest::of_named_object(call, std::move(layout));
  return Error(
      fmt::format("the merged view cannot {}: choose a cluster with /clusters/NAME", asked.verb),
      "MethodNotAllowed", 405);
}

// The API server tells a watcher to list again with an ERROR event in a 200 reply, and so does
// this.
http::Response expired_watch_reply() {
  std::string event;
  append_expiry(event, "too old resource version: the members have changed");
  return {.headers = {{"content-type", "application/json"}}, .body = std::move(event)};
}

Task<http::Response> ask_members(std::shared_ptr<MemberClients> members,
                                 std::shared_ptr<const Layout> layout, Call* call) {
  const Result<MergedRequest> request = merged_request_of(*call, std::move(layout));
  if (!request) co_return fault_reply(request.error());
  const FanOut fan_out = co_await FanOut::run(members, &*request);
  std::vector<std::string> allowing;
  for (const MemberResult& result : fan_out.results) {
    if (result.decision.is_allowed()) allowing.push_back(result.member->name());
  }
  audit_decision(*call, allowing);
  const ReadRequest::Verb verb = request->read.verb;
  if (std::optional<http::Response> refusal = fan_out.refusal(*request)) {
    if (refusal->status == 410 && verb == ReadRequest::Verb::watch) co_return expired_watch_reply();
    co_return *std::move(refusal);
  }
  http::Response reply;
  if (verb == ReadRequest::Verb::get) {
    reply = co_await answer_by_name(&*request, &fan_out, call);
  } else if (verb == ReadRequest::Verb::list) {
    reply = co_await merged_list(*request, fan_out);
  } else {
    reply = co_await merged_watch(members, *request, fan_out);
  }
  fan_out.add_warnings(reply);
  co_return reply;
}

// Discovery, and the resources that are not merged. Nothing has authorized the call, so it must go
// to the API server and never to the cache.
Task<http::Response> ask_home(std::shared_ptr<Upstream> home, Call* call) {
  const Attributes& asked = call->attributes;
  if (call->prefix == kSearchPath) {
    co_return status_reply(404, "NotFound",
                           fmt::format("no member has a cache of {}", quote(asked.target.path)));
  }
  if (const Result<> checked = check_unmerged_request(*call); !checked) {
    co_return fault_reply(checked.error());
  }
  http::Response reply = co_await home->forwarder().forward(call);
  keep_prefix(reply, *call);
  if (asked.is_resource) {
    add_warning(reply, fmt::format("{} is not merged: this is the home cluster's answer",
                                   quote(asked.resource)));
  }
  co_return reply;
}

// An object's Events are in its cluster, whether or not Events are merged. Returns nothing if the
// call is not for those, or if no member that has the object lets the caller see its Events.
Task<std::optional<http::Response>> ask_for_events(std::vector<std::shared_ptr<MemberClient>> all,
                                                   Call* call) {
  const Attributes& asked = call->attributes;
  if (call->prefix == kSearchPath || !check_no_search_terms(asked)) co_return std::nullopt;
  std::shared_ptr<MemberClient> chosen;
  AccessDecision chosen_decision;
  for (const std::shared_ptr<MemberClient>& member : members_with_events(all, asked)) {
    AccessDecision decision = co_await member->authorize({call->caller, call->user, asked});
    if (decision.kind == AccessDecision::Kind::refused) continue;
    if (chosen && decision.is_allowed()) {
      co_return status_reply(409, "Conflict",
                             fmt::format("the object of these Events is in the clusters {} and {} "
                                         "at least: choose one with /clusters/NAME",
                                         chosen->name(), member->name()));
    }
    chosen = member;
    chosen_decision = std::move(decision);
    if (!chosen_decision.is_allowed()) break;
  }
  if (!chosen) co_return std::nullopt;
  co_return co_await pass_on(std::move(chosen), std::move(chosen_decision), call, true);
}

Task<http::Response> ask_merged_view(std::shared_ptr<MemberClients> members,
                                     std::shared_ptr<Upstream> home, Call* call) {
  const Attributes& asked = call->attributes;
  if (const Result<> checked = check_merged_request(*call); !checked) {
    co_return fault_reply(checked.error());
  }
  if (!asked.is_resource) co_return co_await ask_home(std::move(home), call);
  const std::vector<std::shared_ptr<MemberClient>> all = members->all();
  if (asked.resource == "events") {
    if (auto reply = co_await ask_for_events(all, call)) co_return *std::move(reply);
  }
  for (const std::shared_ptr<MemberClient>& member : all) {
    if (const std::shared_ptr<Cacher> cacher = member->cacher_for(asked)) {
      co_return co_await ask_members(std::move(members), cacher->handle()->layout, call);
    }
  }
  // A member that is still loading may turn out to have this resource. A write meant for the merged
  // view must then not have gone to the home cluster.
  const auto is_unknown = [&](const auto& member) { return member->is_loading(asked); };
  const auto is_known = [&](const auto& member) { return member->has_answered(asked); };
  const bool is_unsure = asked.is_read() ? std::ranges::none_of(all, is_known) && !all.empty()
                                         : std::ranges::any_of(all, is_unknown);
  if (is_unsure && !is_review(asked)) {
    co_return status_reply(503, "ServiceUnavailable",
                           "the members have not yet said which resources they have");
  }
  co_return co_await ask_home(std::move(home), call);
}

bool asks_for_members(const Attributes& asked) {
  return asked.target.path == "/clusters" || asked.target.path == kClustersPath;
}

http::Response members_reply(MemberClients& members, const Attributes& asked) {
  if (asked.verb != "get") return status_reply(405, "MethodNotAllowed", "/clusters takes only GET");
  std::vector<Value> items;
  for (const std::shared_ptr<MemberClient>& member : members.all()) {
    items.push_back(member->health()->to_value(member->name()));
  }
  return {.headers = {{"content-type", "application/json"}},
          .body = to_pretty_json(Value::map({{"items", Value::array(std::move(items))}})) + "\n"};
}

}  // namespace

bool takes(const MemberClients& members, const Call& call) {
  return !call.prefix.empty() || !check_no_search_terms(call.attributes) ||
         (members.is_on() && (asks_for_members(call.attributes) || is_for_search_api(call)));
}

Task<http::Response> route(std::shared_ptr<MemberClients> members, std::shared_ptr<Upstream> home,
                           Call* call) {
  if (call->prefix.empty()) {
    if (const Result<> checked = check_no_search_terms(call->attributes); !checked) {
      co_return fault_reply(checked.error());
    }
    if (is_for_search_api(*call)) co_return co_await serve_search_api(std::move(home), call);
  }
  if (!members->is_complete()) {
    co_return status_reply(503, "ServiceUnavailable", "the members are not known yet");
  }
  if (call->prefix.empty()) co_return members_reply(*members, call->attributes);
  // The links in a page can be given the prefix only if the page is not compressed.
  if (call->attributes.subresource == "proxy" &&
      call->request.headers.get("accept").contains("text/html")) {
    call->request.headers.remove("accept-encoding");
  }
  if (call->prefix.starts_with(kClustersPath) && call->prefix != kMergedPath) {
    co_return co_await ask_member(std::move(members), call);
  }
  co_return co_await ask_merged_view(std::move(members), std::move(home), call);
}

}  // namespace keelson::proxy::fleet
