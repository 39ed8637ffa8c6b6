#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "apps/proxy/fleet/members/options.h"
#include "apps/proxy/serve/upstream.h"

namespace keelson::proxy::fleet {

// What a member is asked to allow. A plain value.
struct AccessRequest {
  std::shared_ptr<const UserInfo> caller;
  // Whom the caller impersonates; else the same pointer.
  std::shared_ptr<const UserInfo> user;
  Attributes asked;
  // A read that old data may answer, and which so need not wait long.
  bool accepts_stale = false;
  // Nor need one that can do without the member.
  bool is_optional = false;
};

// A plain value.
struct AccessDecision {
  enum class Kind : std::uint8_t {
    // The member gave no answer.
    no_answer,
    // The proxy has no credentials that the member takes.
    unauthenticated,
    refused,
    allowed,
    // It is silent now, but allowed the same read not long ago.
    allowed_before,
  };

  bool is_allowed() const { return kind == Kind::allowed || kind == Kind::allowed_before; }

  Kind kind = Kind::no_answer;
  // Who the user is in the member.
  UserInfo user = {};
  std::string reason = {};
};

// One member, as one serving loop sees it. Keep it alive while one of its tasks runs. One loop.
class MemberClient {
 public:
  using OneLoop = void;

  MemberClient(MemberHandle handle, const FleetOptions& options, const AccessOptions& access);

  const std::string& name() const { return handle_.name; }
  // As a Rendering takes it.
  const std::string& annotation() const { return annotation_; }
  // Only once it has allowed something.
  Upstream& upstream() { return *upstream_; }

  // nullptr unless the resource is cached or being loaded.
  std::shared_ptr<Cacher> cacher_for(const Attributes& asked);
  // It has the resource, or has not yet said whether it does.
  bool may_have(const Resource& resource);
  bool has_answered() const { return upstream_ && upstream_->is_ready(); }
  bool is_loading() const { return upstream_ && !upstream_->is_ready(); }
  // Those that the merged view shows; empty for all.
  Scopes::mapped_type namespaces_of(const Resource& resource) const;

  // By the member's own RBAC, in bounded time.
  Task<AccessDecision> authorize(AccessRequest access_request);
  // A custom resource's additionalPrinterColumns; null when it has none or they cannot be read.
  Task<Value> printer_columns(Resource resource);

 private:
  friend class MemberClients;
  struct Review;

  Result<> connect(const AccessOptions& access);
  Result<UserInfo> identity_of(const UserInfo& user) const;
  Task<> run_review(AccessRequest access_request, std::shared_ptr<Review> review);
  Task<Result<AccessDecision>> decide(const AccessRequest* access_request) const;
  void remember(std::string key, const AccessDecision& decision);

  MemberHandle handle_;
  std::string annotation_;
  std::vector<std::string> system_names_;
  Duration timeout_;
  Duration outage_access_;
  std::shared_ptr<Upstream> upstream_;
  std::optional<Access> access_;
  // Until then, requests that take old data hardly wait for it.
  Instant suspect_until_;
  // Those that wait the whole timeout for it. Each holds a place among the requests in flight.
  ConcurrencyLimit waiters_;
  Instant quiet_until_;
  // The reads that it allowed, and when.
  std::unordered_map<std::string, Instant> allowed_;
  std::map<Resource, std::pair<Instant, Value>> columns_;
  Scope reviews_;
};

// The members, as one serving loop sees them. One loop.
class MemberClients {
 public:
  using OneLoop = void;

  MemberClients(Published<MemberList> member_list, FleetOptions options, AccessOptions access)
      : published_(std::move(member_list)), options_(std::move(options)), access_(access) {}

  // Those of this moment, in name order.
  std::vector<std::shared_ptr<MemberClient>> all();
  bool is_complete() const { return published_.latest()->is_complete; }
  bool is_ready() const { return published_.latest()->is_ready(); }
  Duration timeout() const { return options_.timeout; }
  // Ends the watches, for a stop.
  void close();
  bool is_closed() const { return is_closed_; }

 private:
  Published<MemberList> published_;
  FleetOptions options_;
  AccessOptions access_;
  std::shared_ptr<const MemberList> member_list_;
  std::vector<std::shared_ptr<MemberClient>> members_;
  bool is_closed_ = false;
};

}  // namespace keelson::proxy::fleet
