#include "src/server/chain/audit_context.h"

#include <arpa/inet.h>

#include <algorithm>

#include "keelson/base/text.h"

#include "src/server/audit/names.h"
#include "src/server/chain/audit_body.h"

namespace keelson::server {
namespace {

constexpr std::size_t kMaxAuditedBodyBytes = 4U << 20U;
constexpr std::size_t kMaxUserAgentBytes = 1024;
// nginx's status for a caller who went away before the reply.
constexpr int kCallerLeft = 499;

Value source_addresses(const Call& call) {
  std::vector<Value> addresses;
  const auto add = [&](std::string_view text, bool unless_known) {
    const std::string address(trim(text));
    in6_addr parsed{};
    if (inet_pton(address.contains(':') ? AF_INET6 : AF_INET, address.c_str(), &parsed) != 1)
      return;
    if (!unless_known || std::ranges::count(addresses, Value(address)) == 0)
      addresses.emplace_back(address);
  };
  for (const std::string_view hop : split(call.request.headers.get("x-forwarded-for"), ','))
    add(hop, false);
  add(call.request.headers.get("x-real-ip"), true);
  // Only the last address, the peer's own, is known to be true. The others come from headers.
  std::string_view host = call.peer ? std::string_view(call.peer->address) : std::string_view();
  if (host.starts_with('[')) host = host.substr(1, host.find(']') - 1);
  if (std::ranges::count(host, ':') == 1) host = host.substr(0, host.find(':'));
  if (addresses.empty() || addresses.back() != host) add(host, false);
  return Value::array(std::move(addresses));
}

Value reference_to(const Attributes& asked) {
  std::vector<Member> members = {{"resource", asked.resource},  {"namespace", asked.ns},
                                 {"name", asked.name},          {"apiGroup", asked.group},
                                 {"apiVersion", asked.version}, {"subresource", asked.subresource}};
  std::erase_if(members, [](const Member& member) { return member.value == ""; });
  return Value::map(std::move(members));
}

}  // namespace

std::unique_ptr<AuditContext> AuditContext::begin(const audit::Sink& sink, const Call& call,
                                                  Timestamp received) {
  const audit::Policy::Verdict verdict = sink.policy().evaluate(*call.caller, call.attributes);
  if (verdict.level == audit::Level::none) return nullptr;
  std::vector<Member> event = {
      {"kind", "Event"},
      {"apiVersion", "audit.k8s.io/v1"},
      {"level", audit::kLevelNames.at(static_cast<std::size_t>(verdict.level))},
      {"auditID", call.audit_id},
      {"requestURI", call.prefix + call.request.target},
      {"verb", call.attributes.verb},
      {"user", call.caller->to_value()},
      {"sourceIPs", source_addresses(call)},
      {"requestReceivedTimestamp", format_timestamp(received, 6)}};
  if (const std::string_view agent = call.request.headers.get("user-agent"); !agent.empty()) {
    event.push_back(
        {"userAgent", agent.size() <= kMaxUserAgentBytes
                          ? std::string(agent)
                          : fmt::format("{}...TRUNCATED", agent.substr(0, kMaxUserAgentBytes))});
  }
  if (call.attributes.is_resource) event.push_back({"objectRef", reference_to(call.attributes)});
  return std::make_unique<AuditContext>(sink, verdict, Value::map(std::move(event)));
}

AuditContext::AuditContext(audit::Sink sink, audit::Policy::Verdict verdict, Value event)
    : sink_(std::move(sink)),
      verdict_(verdict),
      is_resource_(event.contains("objectRef")),
      is_write_(event["verb"] == "create" || event["verb"] == "delete"),
      draft_(std::move(event)) {}

AuditContext::~AuditContext() {
  if (status_ == 0) {
    draft_.set({"responseStatus"}, Value::map({{"metadata", Value::map()},
                                               {"status", "Failure"},
                                               {"message", "the caller left before the reply"},
                                               {"code", kCallerLeft}}));
  }
  if (const auto record = seal()) sink_.post(*record);
}

Task<bool> AuditContext::record(audit::Stage stage) {
  co_return !verdict_.covers(stage) || co_await sink_.write(draft_.snapshot(stage));
}

void AuditContext::read_request(const Call& call) {
  const Attributes& asked = call.attributes;
  const std::string& bytes = call.request.body;
  if (!is_resource_ || bytes.empty()) return;
  const std::string_view type = call.request.headers.get("content-type");
  if (verdict_.level >= audit::Level::request) set_body("requestObject", decode_body(type, bytes));
  if (asked.verb != "create" && asked.verb != "update") return;
  const Value metadata = metadata_in_body(type, bytes);
  for (const std::string_view field : {"namespace", "name", "uid", "resourceVersion"}) {
    const bool is_in_path =
        (field == "namespace" && !asked.ns.empty()) || (field == "name" && !asked.name.empty());
    const std::string_view text = metadata[field].as_string();
    if (!is_in_path && !text.empty()) draft_.set({"objectRef", field}, text);
  }
}

void AuditContext::read_response_head(const http::Response& response, bool is_long_running) {
  status_ = response.status;
  draft_.set({"responseStatus"}, Value::map({{"metadata", Value::map()}, {"code", status_}}));
  response_type_ = response.headers.get("content-type");
  // A deletion, an eviction or a binding may succeed with a Status, which is always short.
  constexpr std::size_t kMaxSuccessBytes = 1024;
  const bool may_be_status =
      status_ >= 400 ||
      (is_write_ && response.body.length().value_or(kMaxSuccessBytes) < kMaxSuccessBytes);
  if (may_be_status || (wants_response_body() && !is_long_running)) response_.emplace();
}

Task<> AuditContext::record_start(http::Response* response) {
  constexpr std::size_t kMaxStatusBytes = 16U << 10U;
  if (status_ >= 400 && response->body.length().value_or(kMaxStatusBytes) < kMaxStatusBytes) {
    std::string bytes = (co_await response->body.read_all(kMaxStatusBytes)).value_or("");
    set_status(decode_body(response_type_, bytes));
    response->body = std::move(bytes);
  }
  co_await record(audit::Stage::response_started);
}

void AuditContext::read_response_bytes(std::string_view bytes) {
  if (!response_) return;
  if (response_->size() + bytes.size() <= kMaxAuditedBodyBytes) {
    response_->append(bytes);
    return;
  }
  response_.reset();
  draft_.annotate("audit.k8s.io/truncated", "true");
}

Task<> AuditContext::finish() {
  if (auto record = seal()) co_await sink_.write(*std::move(record));
}

void AuditContext::set_body(std::string_view field, const Value& body) {
  draft_.set({field}, verdict_.omits_managed_fields ? without_managed_fields(body) : body);
}

void AuditContext::set_status(const Value& body) {
  // A custom resource may be of a kind named Status too.
  if (body["kind"] != "Status" || (status_ < 400 && body["apiVersion"] != "v1")) return;
  draft_.set({"responseStatus"}, body.without("kind").without("apiVersion").with("code", status_));
}

std::optional<audit::Record> AuditContext::seal() {
  if (std::exchange(is_finished_, true) || !verdict_.covers(audit::Stage::response_complete)) {
    return std::nullopt;
  }
  if (response_ && !response_->empty()) {
    const Value body = decode_body(response_type_, *response_);
    set_status(body);
    if (wants_response_body()) set_body("responseObject", body);
  }
  return std::move(draft_).seal();
}

}  // namespace keelson::server
