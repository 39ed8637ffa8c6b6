#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "keelson/async/task.h"
#include "keelson/base/time.h"
#include "keelson/http/server.h"
#include "keelson/value/value.h"

namespace keelson {

// The API server takes objects of 3 MiB, and a review of an update holds two.
inline constexpr std::size_t kMaxAdmissionReviewBytes = 16U << 20U;

// What the API server asks a webhook. A plain value.
struct AdmissionRequest {
  // The `request` of an AdmissionReview, with `kind`, `resource`, `userInfo`, `options` and so on.
  Value value;
  // The URL path that the review was posted to, decoded.
  std::string path;
  // When the review is cancelled: a little before the API server gives up.
  Instant deadline = Instant::max();

  std::string_view uid() const { return value["uid"].as_string(); }
  // "CREATE", "UPDATE", "DELETE" or "CONNECT".
  std::string_view operation() const { return value["operation"].as_string(); }
  std::string_view ns() const { return value["namespace"].as_string(); }
  // Empty when the object has a generateName and the server has yet to name it.
  std::string_view name() const { return value["name"].as_string(); }
  std::string_view subresource() const { return value["subResource"].as_string(); }
  std::string_view user() const { return value.at({"userInfo", "username"}).as_string(); }
  // Nothing will be stored, so the webhook must change nothing else either.
  bool dry_run() const { return value["dryRun"].as_bool(); }
  // Null for a DELETE.
  const Value& object() const { return value["object"]; }
  // Null for a CREATE.
  const Value& old_object() const { return value["oldObject"]; }
};

// A webhook's answer. A plain value.
struct AdmissionVerdict {
  static AdmissionVerdict allow() { return {}; }
  // Only a mutating webhook may change the object. The difference is sent as a JSON patch.
  static AdmissionVerdict change(Value object) { return {.object = std::move(object)}; }
  static AdmissionVerdict deny(std::string message) {
    return {.allowed = false, .message = std::move(message)};
  }
  [[nodiscard]] AdmissionVerdict with_warning(std::string text) const;

  bool allowed = true;
  // For a denial, the message that the user reads and the HTTP status that they get.
  std::string message;
  int code = 400;
  std::optional<Value> object;
  // kubectl prints these. Control characters become spaces, since the API server drops a warning
  // that has any.
  std::vector<std::string> warnings;
  // A map of strings for the audit log, or null.
  Value audit_annotations;
};

// Runs on its server's loop, beside other reviews. An Error is no verdict: the API server then
// follows the webhook's failurePolicy, as it does past the deadline.
using Reviewer = std::function<Task<Result<AdmissionVerdict>>(AdmissionRequest)>;

// A reviewer from a function that decides without waiting.
Reviewer review_with(std::function<Result<AdmissionVerdict>(const AdmissionRequest&)> decide);

// Answers AdmissionReviews of admission.k8s.io/v1 at every path. Anything else gets a 4xx status
// that names the fault. One loop.
http::Handler admission_handler(Reviewer reviewer);

}  // namespace keelson
