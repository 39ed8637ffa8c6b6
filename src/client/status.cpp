#include "src/client/status.h"

#include <algorithm>
#include <array>

#include "keelson/api/protobuf.h"
#include "keelson/base/text.h"
#include "keelson/client/streams.h"
#include "keelson/value/json.h"

namespace keelson::detail {
namespace {

struct KnownCode {
  int code;
  std::string_view reason;
  // The API server's own messages for it name objects and users, but quote no field.
  bool quotes_nothing;
};

constexpr auto kKnownCodes = std::to_array<KnownCode>({
    {400, "BadRequest", false},
    {401, "Unauthorized", false},
    {403, "Forbidden", true},
    {404, "NotFound", true},
    {405, "MethodNotAllowed", true},
    {406, "NotAcceptable", true},
    {409, "Conflict", true},
    {410, "Gone", true},
    {413, "RequestEntityTooLarge", true},
    {415, "UnsupportedMediaType", true},
    {422, "Invalid", false},
    {429, "TooManyRequests", true},
    {503, "ServiceUnavailable", true},
    {504, "Timeout", true},
});

KnownCode about_code(int code) {
  const auto* known = std::ranges::find(kKnownCodes, code, &KnownCode::code);
  if (known != kKnownCodes.end()) return *known;
  return {code, code >= 500 ? "InternalError" : "Unknown", false};
}

std::string_view reason_of(int code, const Value& status) {
  for (const Value& cause : status.at({"details", "causes"}).items()) {
    const std::string_view reason = cause["reason"].as_string();
    if (reason == "NamespaceTerminating" || reason == kVersionTooLarge) return reason;
  }
  const std::string_view reason = status["reason"].as_string();
  return reason.empty() ? about_code(code).reason : reason;
}

std::string cause_without_value(const Value& cause) {
  const std::string_view field = cause["field"].as_string();
  const std::string_view reason = cause["reason"].as_string();
  // Annotations are not public: kubectl keeps a copy of the whole Secret in one.
  const bool is_public = field == "type" || (field.starts_with("metadata.") &&
                                             !field.starts_with("metadata.annotations"));
  const bool quotes_nothing = reason == "FieldValueRequired" || reason == "FieldValueForbidden" ||
                              reason == "FieldValueTooLong";
  return fmt::format("{}: {}", field,
                     is_public || quotes_nothing ? cause["message"].as_string() : "Invalid value");
}

// Keeps what is known to be harmless. Searching for the values would miss those that a patch did
// not send, and any that the server encoded another way.
std::string message_without_values(int code, const Value& status) {
  constexpr std::string_view kHidden = "(the rest is hidden, as it may quote secret values)";
  const std::string_view message = status["message"].as_string();
  if (constexpr std::string_view kCall = "Internal error occurred: failed calling webhook ";
      message.starts_with(kCall)) {
    return fmt::format("{} {}", message.substr(0, message.find(':', kCall.size())), kHidden);
  }
  // Admission webhooks and policies choose their own words and codes.
  if (message.starts_with("admission webhook ") ||
      (message.starts_with("secrets ") && message.contains("ValidatingAdmissionPolicy "))) {
    if (const std::size_t verdict = message.find(" denied "); verdict != std::string_view::npos) {
      return fmt::format("{} denied the request {}", message.substr(0, verdict), kHidden);
    }
  } else if (about_code(code).quotes_nothing) {
    return std::string(message);
  }
  std::vector<std::string> causes;
  for (const Value& cause : status.at({"details", "causes"}).items()) {
    if (!cause["field"].as_string().empty()) causes.push_back(cause_without_value(cause));
  }
  if (!causes.empty()) return "the object is invalid: " + join(causes, "; ");
  return fmt::format("the server answered {} {} {}", code, about_code(code).reason, kHidden);
}

std::string message_of(int code, const Value& status, Wording wording) {
  if (code == 401) return "Unauthorized: the server does not accept these credentials";
  if (status["message"].as_string().empty()) {
    return fmt::format("the server answered {} {}", code, about_code(code).reason);
  }
  if (wording == Wording::without_values) return message_without_values(code, status);
  return std::string(status["message"].as_string());
}

}  // namespace

Wording wording_for(const http::Request& request) {
  if (request.method == "GET") return Wording::whole;
  std::string_view path = std::string_view(request.target).substr(0, request.target.find('?'));
  if (constexpr std::string_view kCore = "/api/v1/namespaces/"; path.starts_with(kCore)) {
    path.remove_prefix(std::min(path.find('/', kCore.size()), path.size()));
  }
  const bool is_secret = path.starts_with("/secrets") || path.ends_with("/tokenreviews");
  return is_secret ? Wording::without_values : Wording::whole;
}

Error status_error(int code, const Value& status, Wording wording) {
  constexpr std::size_t kLongestMessage = 4096;
  std::string message = message_of(code, status, wording);
  if (message.size() > kLongestMessage) message = message.substr(0, kLongestMessage) + "...";
  return Error(std::move(message), reason_of(code, status), code);
}

Error refusal(int code, std::string_view body, Wording wording) {
  const Value status = protobuf::is_encoded(body)
                           ? protobuf::decode(body).value_or(protobuf::Decoded()).value
                           : parse_json(body).value_or(Value());
  return status_error(code, status["kind"].as_string() == "Status" ? status : Value(), wording);
}

}  // namespace keelson::detail
