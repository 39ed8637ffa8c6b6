#include "src/server/chain/response_tracking.h"

#include "keelson/async/signal.h"

namespace keelson::server {
namespace {

class TrackedBody final : public http::Body::Source {
 public:
  TrackedBody(http::Body body, ConcurrencyLimit::Place place,
              std::unique_ptr<AuditContext> audit_context, Instant deadline)
      : body_(std::move(body)),
        place_(std::move(place)),
        audit_context_(std::move(audit_context)),
        deadline_(deadline) {}

  Task<Result<std::string_view>> read() override {
    // The deadline is not enforced once the whole body has been read: failing then would close a
    // connection that may already carry the caller's next request.
    if (deadline_ != Instant::max() && bytes_read_ != body_.length() && now() > deadline_) {
      co_return Error("the reply was not taken within the request's timeout", "Timeout");
    }
    KEELSON_CO_TRY(const std::string_view bytes, co_await body_.read());
    bytes_read_ += bytes.size();
    if (audit_context_) audit_context_->read_response_bytes(bytes);
    if (!bytes.empty() && bytes_read_ != body_.length()) co_return bytes;
    // The request is finished before its last bytes are sent. So a caller who has its reply is in
    // the audit log, and one who leaves a refusal unread holds no in-flight slot.
    if (audit_context_) co_await audit_context_->finish();
    place_.reset();
    co_return bytes;
  }

 private:
  http::Body body_;
  ConcurrencyLimit::Place place_;
  std::unique_ptr<AuditContext> audit_context_;
  Instant deadline_;
  std::size_t bytes_read_ = 0;
};

class TrackedTunnel final : public http::Tunnel {
 public:
  TrackedTunnel(std::unique_ptr<http::Tunnel> tunnel, std::unique_ptr<AuditContext> audit_context)
      : tunnel_(std::move(tunnel)), audit_context_(std::move(audit_context)) {}

  Task<Result<std::string_view>> read() override { return tunnel_->read(); }
  Task<Result<>> write(std::string_view bytes) override { return tunnel_->write(bytes); }

 private:
  std::unique_ptr<http::Tunnel> tunnel_;
  std::unique_ptr<AuditContext> audit_context_;
};

}  // namespace

void track_response(http::Response& response, ConcurrencyLimit::Place place,
                    std::unique_ptr<AuditContext> audit_context, Instant deadline) {
  if (response.tunnel) {
    response.tunnel =
        std::make_unique<TrackedTunnel>(std::move(response.tunnel), std::move(audit_context));
    return;
  }
  const std::optional<std::size_t> length = response.body.length();
  response.body =
      http::Body(std::make_unique<TrackedBody>(std::move(response.body), std::move(place),
                                               std::move(audit_context), deadline),
                 length);
}

}  // namespace keelson::server
