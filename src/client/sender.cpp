#include "src/client/sender.h"

#include <algorithm>
#include <array>

#include "keelson/async/scope.h"
#include "keelson/base/backoff.h"
#include "keelson/base/log.h"
#include "keelson/base/text.h"
#include "keelson/value/json.h"

namespace keelson::detail {
namespace {

constexpr int kMaxRetries = 10;
constexpr int kMaxRetriesAfterLoss = 2;
constexpr std::size_t kMaxAnswerBytes = 256U << 20U;

// How long to wait before sending the request again; nothing when it must not be.
std::optional<Duration> retry_delay(const http::Request& request,
                                    const Result<http::Response>& outcome, int retries) {
  const bool is_read = request.method == "GET" && !request.headers.contains("upgrade");
  if (!outcome) {
    const std::string_view reason = outcome.error().reason();
    const bool was_lost = reason != "Unsent" && reason != "TooLarge";
    if (!is_read || !was_lost || retries >= kMaxRetriesAfterLoss) return std::nullopt;
    return jittered(100ms * (retries + 1), 1);
  }
  // A write that met a 5xx may have happened all the same.
  const bool is_safe = outcome->status == 429 || (is_read && outcome->status >= 500);
  if (!is_safe || retries >= kMaxRetries) return std::nullopt;
  const std::optional<std::int64_t> seconds = parse_integer(outcome->headers.get("retry-after"));
  if (!seconds || *seconds < 0) return std::nullopt;
  return jittered(std::chrono::seconds(std::min<std::int64_t>(*seconds, 86'400)), 0.1);
}

// The proxy passes on any method, so unknown ones share a label to keep the metric's size bounded.
std::string_view method_label(std::string_view method) {
  constexpr auto kMethods =
      std::to_array<std::string_view>({"GET", "POST", "PUT", "PATCH", "DELETE"});
  const auto* known = std::ranges::find(kMethods, method);
  return known != kMethods.end() ? *known : "other";
}

// The text of `299 - "text"`.
std::string warning_text(std::string_view header) {
  const Result<Value> text = parse_json(header.substr(std::min(header.find('"'), header.size())));
  return std::string(text ? text->as_string() : header);
}

}  // namespace

Task<Result<http::Response>> Sender::send(http::Request request, Answer answer) {
  if (!request.headers.contains("user-agent")) request.headers.set("user-agent", options_.name);
  co_return co_await with_timeout(options_.timeout,
                                  send_until(now() + options_.timeout, std::move(request), answer));
}

Task<Result<http::Response>> Sender::send_until(Instant deadline, http::Request request,
                                                Answer answer) {
  for (int retries = 0;; ++retries) {
    if (request.method != "GET" && options_.may_write && !options_.may_write()) {
      co_return Error("this replica does not hold the lease", "Unsent");
    }
    Result<http::Response> outcome = co_await send_once(request, answer);
    const std::optional<Duration> delay = retry_delay(request, outcome, retries);
    // When the retry would pass the deadline, return the refusal. Unlike a timeout, it tells the
    // caller that the write did not happen.
    if (!delay || now() + *delay >= deadline) co_return std::move(outcome);
    outcome = http::Response();  // Frees its stream for the wait.
    co_await sleep_for(*delay);
    retries_.add();
  }
}

Task<Result<http::Response>> Sender::send_once(http::Request request, Answer answer) {
  // Counts a request that is cancelled too, as by the timeout.
  struct Tally {
    Sender* sender;
    std::string_view method;
    Instant start = now();
    int code = 0;

    ~Tally() { sender->count(method, code, now() - start); }
  } tally{this, method_label(request.method)};

  const Wording wording = wording_for(request);
  KEELSON_CO_TRY(http::Response response, co_await transport_->send(std::move(request)));
  log_warnings(response.headers, wording);
  if (answer == Answer::whole) {
    KEELSON_CO_TRY(response.body, co_await response.body.read_all(kMaxAnswerBytes));
  }
  tally.code = response.status;
  co_return std::move(response);
}

void Sender::count(std::string_view method, int code, Duration duration) {
  auto found = series_.find({method, code});
  if (found == series_.end()) {
    const std::string code_label = code == 0 ? "none" : std::to_string(code);
    const Series series{
        .requests = {"keelson_client_requests_total",
                     "Requests to the API server.",
                     {{"method", method}, {"code", code_label}}},
        .duration = {"keelson_client_request_duration_seconds",
                     "Time until the API server answered, or began a list or a watch.",
                     {{"method", method}}}};
    found = series_.emplace(std::pair(method, code), std::vector{series}).first;
    if (const std::string& host = options_.metrics_host; !host.empty()) {
      found->second.push_back(
          {.requests = {"rest_client_requests_total",
                        "Requests to the API server.",
                        {{"code", code == 0 ? "<error>" : code_label},
                         {"host", host},
                         {"method", method}}},
           .duration = {"rest_client_request_duration_seconds",
                        "Time until the API server answered, or began a list or a watch.",
                        {{"host", host}, {"verb", method}}}});
    }
  }
  for (const Series& series : found->second) {
    series.requests.add();
    series.duration.observe(to_seconds(duration));
  }
}

void Sender::log_warnings(const http::Headers& headers, Wording wording) {
  constexpr std::size_t kMaxRemembered = 1024;
  for (const std::string_view header : headers.all("warning")) {
    if (!header.starts_with("299 ")) continue;
    const std::string text =
        wording == Wording::whole ? warning_text(header) : "hidden, as it may quote secret values";
    if (logged_warnings_.size() >= kMaxRemembered) logged_warnings_.clear();
    if (logged_warnings_.insert(TextHash()(text)).second) {
      log::warning("the API server sent a warning", {{"warning", text}});
    }
  }
}

}  // namespace keelson::detail
