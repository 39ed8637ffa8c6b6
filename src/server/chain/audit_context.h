#pragma once

#include <memory>
#include <optional>
#include <string>

#include "keelson/server/chain.h"

namespace keelson::server {

// Builds one request's audit event, and records it at each stage. If it is dropped early, it still
// writes the last record.
class AuditContext {
 public:
  // nullptr when the policy records nothing of this call.
  static std::unique_ptr<AuditContext> begin(const audit::Sink& sink, const Call& call,
                                             Timestamp received);
  AuditContext(audit::Sink sink, audit::Policy::Verdict verdict, Value event);
  ~AuditContext();

  audit::Draft& draft() { return draft_; }
  // Bodies are recorded, so the reply must not be compressed.
  bool wants_response_body() const {
    return verdict_.level == audit::Level::request_response && is_resource_;
  }

  // False when a strict backend failed.
  Task<bool> record(audit::Stage stage);
  void read_request(const Call& call);
  void read_response_head(const http::Response& response, bool is_long_running);
  // The ResponseStarted stage, which says why when the reply is a refusal.
  Task<> record_start(http::Response* response);
  void read_response_bytes(std::string_view bytes);
  Task<> finish();
  // For a request that has no last stage.
  void abandon() { is_finished_ = true; }

 private:
  void set_body(std::string_view field, const Value& body);
  void set_status(const Value& body);
  std::optional<audit::Record> seal();

  audit::Sink sink_;
  audit::Policy::Verdict verdict_;
  bool is_resource_;
  bool is_write_;
  audit::Draft draft_;
  int status_ = 0;
  std::string response_type_;
  // Set while the reply's body is being kept.
  std::optional<std::string> response_;
  bool is_finished_ = false;
};

}  // namespace keelson::server
