#include "keelson/server/admission.h"

#include <algorithm>

#include "keelson/async/scope.h"
#include "keelson/base/log.h"
#include "keelson/base/metrics.h"
#include "keelson/base/text.h"
#include "keelson/http/url.h"
#include "keelson/value/json.h"
#include "keelson/value/patch.h"

namespace keelson {
namespace {

constexpr std::string_view kReviewVersion = "admission.k8s.io/v1";
constexpr Duration kLongestReview = 30s;

metrics::Histogram review_durations(std::string_view outcome) {
  return {"keelson_admission_review_duration_seconds",
          "Time taken to answer admission reviews.",
          {{"outcome", outcome}}};
}

struct AdmissionEndpoint {
  Reviewer reviewer;
  metrics::Histogram allowed = review_durations("allowed");
  metrics::Histogram denied = review_durations("denied");
  metrics::Histogram failed = review_durations("failed");
  metrics::Histogram malformed = review_durations("malformed");
};

Error bad_review(int status, std::string message) {
  return Error(std::move(message), "BadRequest", status);
}

// The API server's timeout is in the query. A tenth of it is kept for the answer to travel back.
Duration time_to_review(const http::Target& target) {
  const Result<Duration> timeout = parse_duration(target.parameter("timeout"));
  return (timeout && *timeout > 0s ? std::min(*timeout, kLongestReview) : 10s) / 10 * 9;
}

Result<Value> parse_review(std::string_view body) {
  const Result<Value> review = parse_json(body);
  if (!review) return bad_review(400, "the review is not JSON: " + review.error().message());
  if ((*review)["apiVersion"].as_string() != kReviewVersion ||
      (*review)["kind"].as_string() != "AdmissionReview") {
    return bad_review(400, "the body is not an AdmissionReview of admission.k8s.io/v1");
  }
  const Value& request = (*review)["request"];
  for (const std::string_view field : {"uid", "operation"}) {
    if (request[field].as_string().empty()) {
      return bad_review(400, fmt::format("the review lacks request.{}", field));
    }
  }
  for (const std::string_view field : {"object", "oldObject"}) {
    if (!request[field].is_map() && !request[field].is_null()) {
      return bad_review(400, fmt::format("request.{} must be an object", field));
    }
  }
  return request;
}

Task<Result<AdmissionRequest>> receive_review(http::Incoming* incoming, Instant arrived) {
  if (incoming->method != "POST") co_return bad_review(405, "a review must be sent with POST");
  const std::string_view type = incoming->headers.get("content-type");
  if (!equal_ignoring_case(trim(type.substr(0, type.find(';'))), "application/json")) {
    co_return bad_review(415, "a review must have the type application/json");
  }
  Result<http::Target> target = http::Target::parse(incoming->target);
  if (!target) co_return bad_review(400, target.error().message());

  const Instant deadline = arrived + time_to_review(*target);
  const auto body =
      co_await with_deadline(deadline, incoming->body.read_all(kMaxAdmissionReviewBytes));
  if (!body) co_return bad_review(408, "the review did not arrive in time");
  if (!*body) {
    const Error& error = body->error();
    co_return bad_review(error.reason() == "TooLarge" ? 413 : 400, error.message());
  }
  KEELSON_CO_TRY(Value request, parse_review(**body));
  co_return AdmissionRequest{std::move(request), std::move(target->path), deadline};
}

Value printable_warnings(const std::vector<std::string>& warnings) {
  std::vector<Value> lines;
  for (std::string line : warnings) {
    std::ranges::replace_if(
        line, [](unsigned char each) { return each < ' ' || each == 127; }, ' ');
    lines.emplace_back(line);
  }
  return Value::take_array(lines);
}

std::string encode_verdict(const AdmissionRequest& request, const AdmissionVerdict& verdict) {
  std::vector<Member> response{{"uid", request.value["uid"]}, {"allowed", verdict.allowed}};
  if (!verdict.allowed) {
    response.push_back(
        {"status", Value::map({{"code", verdict.code}, {"message", verdict.message}})});
  } else if (verdict.object) {
    if (const Value patch = diff_json_patch(request.object(), *verdict.object); patch.size() > 0) {
      response.push_back({"patchType", "JSONPatch"});
      response.push_back({"patch", encode_base64(to_json(patch))});
    }
  }
  if (!verdict.warnings.empty()) {
    response.push_back({"warnings", printable_warnings(verdict.warnings)});
  }
  if (verdict.audit_annotations.size() > 0) {
    response.push_back({"auditAnnotations", verdict.audit_annotations});
  }
  return to_json(Value::map({{"apiVersion", kReviewVersion},
                             {"kind", "AdmissionReview"},
                             {"response", Value::take_map(response)}}));
}

// The API server shows a Status's message to its user.
http::Response refuse_review(int status, std::string_view message) {
  return {.status = status,
          .headers = {{"content-type", "application/json"}},
          .body = to_json(Value::map({{"apiVersion", "v1"},
                                      {"kind", "Status"},
                                      {"status", "Failure"},
                                      {"code", status},
                                      {"message", message}}))};
}

Task<http::Response> answer_review(std::shared_ptr<const AdmissionEndpoint> endpoint,
                                   http::Incoming incoming) {
  const Instant arrived = now();
  const Result<AdmissionRequest> request = co_await receive_review(&incoming, arrived);
  if (!request) {
    endpoint->malformed.observe(to_seconds(now() - arrived));
    co_return refuse_review(request.error().code(), request.error().message());
  }
  const auto verdict = co_await with_deadline(request->deadline, endpoint->reviewer(*request));
  const double seconds = to_seconds(now() - arrived);
  if (!verdict || !*verdict) {
    const std::string why = verdict ? verdict->error().message() : "the review ran out of time";
    // The reviewer's error is not logged, since it may quote the object, which may be a Secret.
    log::warning(
        verdict ? "an admission review failed" : "an admission review ran out of time",
        {{"path", request->path}, {"namespace", request->ns()}, {"name", request->name()}});
    endpoint->failed.observe(seconds);
    co_return refuse_review(verdict ? 500 : 504, why);
  }
  ((*verdict)->allowed ? endpoint->allowed : endpoint->denied).observe(seconds);
  co_return http::Response{.headers = {{"content-type", "application/json"}},
                           .body = encode_verdict(*request, **verdict)};
}

Task<Result<AdmissionVerdict>> already_decided(Result<AdmissionVerdict> verdict) {
  co_return std::move(verdict);
}

}  // namespace

AdmissionVerdict AdmissionVerdict::with_warning(std::string text) const {
  AdmissionVerdict result = *this;
  result.warnings.push_back(std::move(text));
  return result;
}

Reviewer review_with(std::function<Result<AdmissionVerdict>(const AdmissionRequest&)> decide) {
  return [decide = std::move(decide)](const AdmissionRequest& request) {
    return already_decided(decide(request));
  };
}

http::Handler admission_handler(Reviewer reviewer) {
  return [endpoint = std::make_shared<const AdmissionEndpoint>(
              AdmissionEndpoint{.reviewer = std::move(reviewer)})](http::Incoming incoming) {
    return answer_review(endpoint, std::move(incoming));
  };
}

}  // namespace keelson
