#include "apps/proxy/fleet/router.h"

#include <algorithm>

#include "keelson/base/text.h"

#include "apps/proxy/fleet/unwrap.h"
#include "apps/proxy/fleet/view/merged_list.h"
#include "apps/proxy/fleet/view/merged_watch.h"
#include "apps/proxy/serve/replies.h"

namespace keelson::proxy::fleet {
namespace {

constexpr std::string_view kClustersPath = "/clusters/";
constexpr std::string_view kMergedPath = "/clusters/-";
constexpr std::string_view kProxyingPath =
    "/apis/search.karmada.io/v1alpha1/proxying/karmada/proxy";
constexpr std::string_view kSearchPath = "/apis/search.karmada.io/v1alpha1/search/cache";

http::Response fault_reply(const Error& error) {
  if (error.code() == 0) return status_reply(400, "BadRequest", error.message());
  return status_reply(error.code(), error.reason(), error.message());
}

void audit_decision(const Call& call, const std::vector<std::string>& allowing) {
  call.annotate("authorization.k8s.io/decision", allowing.empty() ? "forbid" : "allow");
  call.annotate("keelson.dev/clusters", join(allowing, ","));
}

// A watch on an old permission must soon be asked for again, or it would outlast the outage.
void shorten_watch(Attributes& asked) {
  constexpr std::int64_t kMaxSeconds = 30;
  const std::int64_t seconds = parse_integer(asked.target.parameter("timeoutSeconds")).value_or(0);
  if (asked.verb != "watch" || (seconds > 0 && seconds <= kMaxSeconds)) return;
  std::erase_if(asked.target.parameters,
                [](const auto& given) { return given.first == "timeoutSeconds"; });
  asked.target.parameters.emplace_back("timeoutSeconds", std::to_string(kMaxSeconds));
}

// Always by impersonation, so no token leaves the home cluster.
Task<http::Response> pass_on(std::shared_ptr<Seat> seat, Verdict verdict, Call* call,
                             bool is_inferred) {
  const Attributes& asked = call->attributes;
  if (!verdict.is_allowed()) {
    if (verdict.kind == Verdict::Kind::refused) {
      audit_decision(*call, {});
      co_return forbidden_reply(verdict.user, asked, verdict.reason);
    }
    co_return status_reply(
        503, "ServiceUnavailable",
        (verdict.kind == Verdict::Kind::silent ? "no answer from the cluster "
                                               : "the proxy cannot sign in to the cluster ") +
            seat->name());
  }
  audit_decision(*call, {seat->name()});
  const bool is_tunnel = asked.subresource == "proxy" || asked.verb == "proxy";
  if (asked.is_resource && !is_tunnel && (is_inferred || !asked.is_read())) {
    const Result<> unwrapped = unwrap(call->request, {seat->name(), is_inferred});
    if (!unwrapped) co_return fault_reply(unwrapped.error());
  }
  if (verdict.kind == Verdict::Kind::allowed_before) shorten_watch(call->attributes);
  http::Response reply = co_await seat->upstream().answer(call, verdict.user);
  if (verdict.kind == Verdict::Kind::allowed_before) {
    add_warning(reply, "may be out of date, since they do not answer: " + seat->name());
  }
  co_return reply;
}

Task<http::Response> ask_member(std::shared_ptr<Seats> seats, Call* call) {
  const std::string name = call->prefix.substr(kClustersPath.size());
  const std::vector<std::shared_ptr<Seat>> all = seats->all();
  const auto found = std::ranges::find(all, name, &Seat::name);
  if (found == all.end()) {
    co_return status_reply(404, "NotFound", fmt::format("no member is named {}", quote(name)));
  }
  const Attributes& asked = call->attributes;
  const bool takes_old_data = asked.is_read() && asked.subresource.empty() &&
                              !asked.target.parameter("resourceVersion").empty() &&
                              (*found)->replica_for(asked);
  Verdict verdict = co_await (*found)->authorize({call->caller, call->user, asked, takes_old_data});
  co_return co_await pass_on(*found, std::move(verdict), call, false);
}

struct Holder {
  const Share* share = nullptr;
  EntryPtr entry;
};

// Of the members in which the caller may see the object or act on it. Nothing when none has it.
Result<Holder> find_holder(const Inquiry& inquiry, const Survey& survey) {
  const Key key(inquiry.reading.ns, inquiry.reading.name);
  Holder holder;
  std::vector<std::string> names;
  for (const Share& share : survey.shares) {
    if (!share.is_given() || !share.shows(key, inquiry.search)) continue;
    if (EntryPtr entry = share.given().contents.find(key)) {
      holder = {&share, std::move(entry)};
      names.push_back(share.seat->name());
    }
  }
  if (names.size() <= 1) return holder;
  return Error(
      fmt::format("{} {} is in the clusters {}: choose one with /clusters/NAME",
                  inquiry.resource().qualified_name(), quote(key.name()), join(names, ", ")),
      "Conflict", 409);
}

Task<http::Response> answer_by_name(const Inquiry* inquiry, const Survey* survey, Call* call) {
  const Result<Holder> holder = find_holder(*inquiry, *survey);
  if (!holder) co_return fault_reply(holder.error());
  if (!holder->entry) co_return not_found_reply(inquiry->resource(), inquiry->reading.name);
  const Share& share = *holder->share;
  if (call->attributes.verb != "get" || !call->attributes.subresource.empty()) {
    co_return co_await pass_on(share.seat, share.verdict, call, true);
  }
  const std::string version = vector_text({{share.seat->name(), holder->entry->version()}});
  const Rendering rendering{.metadata_only = inquiry->reading.metadata_only,
                            .version = version,
                            .annotation = share.seat->annotation()};
  const Layout& layout = share.replica->layout();
  std::string json;
  if (const std::optional<Table> table = co_await survey->table(inquiry)) {
    table->append_whole(json, *holder->entry, layout, share.seat->name(), rendering);
  } else {
    holder->entry->append_to(json, layout, rendering);
  }
  co_return object_reply(inquiry->reading, std::move(json));
}

Result<Inquiry> inquiry_of(const Call& call, std::shared_ptr<const Layout> layout) {
  const Attributes& asked = call.attributes;
  const bool is_search_path = call.prefix == kSearchPath;
  if (asked.is_read() && asked.subresource.empty()) {
    return Inquiry::of_read(call, std::move(layout), is_search_path);
  }
  if (is_search_path) return Error("the search path takes reads only", "MethodNotAllowed", 405);
  if (asked.is_name_in_path) return Inquiry::of_whereabouts(call, std::move(layout));
  return Error(
      fmt::format("the merged view cannot {}: choose a cluster with /clusters/NAME", asked.verb),
      "MethodNotAllowed", 405);
}

// As the API server tells a watcher to list again.
http::Response expired_watch_reply() {
  std::string event;
  append_expiry(event, "too old resource version: the members have changed");
  return {.headers = {{"content-type", "application/json"}}, .body = std::move(event)};
}

Task<http::Response> ask_members(std::shared_ptr<Seats> seats, std::shared_ptr<const Layout> layout,
                                 Call* call) {
  const Result<Inquiry> inquiry = inquiry_of(*call, std::move(layout));
  if (!inquiry) co_return fault_reply(inquiry.error());
  const Survey survey = co_await Survey::take(seats, &*inquiry);
  std::vector<std::string> allowing;
  for (const Share& share : survey.shares) {
    if (share.verdict.is_allowed()) allowing.push_back(share.seat->name());
  }
  audit_decision(*call, allowing);
  const Reading::Verb verb = inquiry->reading.verb;
  if (std::optional<http::Response> refusal = survey.refusal(*inquiry)) {
    if (refusal->status == 410 && verb == Reading::Verb::watch) co_return expired_watch_reply();
    co_return *std::move(refusal);
  }
  http::Response reply;
  if (verb == Reading::Verb::get) {
    reply = co_await answer_by_name(&*inquiry, &survey, call);
  } else if (verb == Reading::Verb::list) {
    reply = co_await merged_list(*inquiry, survey);
  } else {
    reply = co_await merged_watch(seats, *inquiry, survey);
  }
  survey.add_warnings(reply);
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
  http::Response reply = co_await home->forwarder().forward(call);
  if (asked.is_resource) {
    add_warning(reply, fmt::format("{} is not merged: this is the home cluster's answer",
                                   quote(asked.resource)));
  }
  co_return reply;
}

}  // namespace

std::size_t prefix_length(std::string_view target) {
  if (target.starts_with(kClustersPath)) {
    return std::min(target.size(), target.find_first_of("/?", kClustersPath.size()));
  }
  for (const std::string_view path : {kProxyingPath, kSearchPath}) {
    if (!target.starts_with(path)) continue;
    if (target.find_first_of("/?", path.size()) == path.size() || target == path)
      return path.size();
  }
  return 0;
}

Task<http::Response> route(std::shared_ptr<Seats> seats, std::shared_ptr<Upstream> home,
                           Call* call) {
  if (!seats->is_complete()) {
    co_return status_reply(503, "ServiceUnavailable", "the members are not known yet");
  }
  if (call->prefix.starts_with(kClustersPath) && call->prefix != kMergedPath) {
    co_return co_await ask_member(std::move(seats), call);
  }
  if (!call->attributes.is_resource) co_return co_await ask_home(std::move(home), call);
  const std::vector<std::shared_ptr<Seat>> all = seats->all();
  for (const std::shared_ptr<Seat>& seat : all) {
    if (const std::shared_ptr<Replica> replica = seat->replica_for(call->attributes)) {
      co_return co_await ask_members(std::move(seats), replica->feed()->layout, call);
    }
  }
  // The resource may yet turn out to be merged, and a write must not reach the home cluster then.
  const auto is_unknown = [](const auto& seat) { return seat->is_loading(); };
  const auto is_known = [](const auto& seat) { return seat->has_answered(); };
  const bool is_unsure = call->attributes.is_read()
                             ? std::ranges::none_of(all, is_known) && !all.empty()
                             : std::ranges::any_of(all, is_unknown);
  const bool is_review = call->attributes.group == "authentication.k8s.io" ||
                         call->attributes.group == "authorization.k8s.io";
  if (is_unsure && !is_review) {
    co_return status_reply(503, "ServiceUnavailable",
                           "the members have not yet said which resources they have");
  }
  co_return co_await ask_home(std::move(home), call);
}

}  // namespace keelson::proxy::fleet
