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
  // The user whom the caller impersonates, or the same pointer as `caller`.
  std::shared_ptr<const UserInfo> user;
  Attributes asked;
  // The request is a read that stale data may answer, so it need not wait long for the member.
  bool accepts_stale = false;
  // The request can be answered without this member, so it need not wait long either.
  bool is_optional = false;
};

// A plain value.
struct AccessDecision {
  enum class Kind : std::uint8_t {
    // The member gave no answer.
    no_answer,
    // The member does not accept the proxy's credentials.
    unauthenticated,
    refused,
    allowed,
    // The member does not answer now, but it allowed the same read not long ago.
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
  // Empty for a member with an unusable configuration.
  std::string_view url() const;
  std::shared_ptr<const MemberHealth> health() const { return handle_.health.latest(); }
  // The annotation that names this member as an object's origin, in the form that Rendering takes.
  const std::string& annotation() const { return annotation_; }
  // Call it only after authorize() has allowed a request, since a member with an unusable
  // configuration has no upstream.
  Upstream& upstream() { return *upstream_; }

  // nullptr unless the resource is cached or being loaded.
  std::shared_ptr<Cacher> cacher_for(const Attributes& asked);
  std::shared_ptr<Cacher> cacher_of(const Resource& resource);
  std::vector<Resource> cached_resources() const;
  // Whether the member has the resource, or has not yet said whether it does.
  bool may_have(const Resource& resource);
  // Whether the member has yet to say if it has the resource that is asked for, or to list it.
  bool is_loading(const Attributes& asked) const;
  bool has_answered(const Attributes& asked) const { return upstream_ && !is_loading(asked); }
  // The namespaces that the merged view shows of this member. An empty set means all.
  Scopes::mapped_type namespaces_of(const Resource& resource) const;

  // Asks the member's own authorizer, and gives up after the member timeout at the latest.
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
  // The member was slow or unreachable lately. Until this time, requests that accept stale data
  // hardly wait for it.
  Instant suspect_until_;
  // Bounds the requests that wait the whole timeout for this member. Each counts against the
  // server's limit of requests in flight, which one dead member must not use up.
  ConcurrencyLimit waiters_;
  Instant quiet_until_;
  // The reads that the member allowed, and when, for use while it does not answer.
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

  // The current members, in name order.
  std::vector<std::shared_ptr<MemberClient>> all();
  bool is_on() const { return options_.is_on(); }
  bool is_complete() const { return published_.latest()->is_complete; }
  bool is_ready() const { return published_.latest()->is_ready(); }
  Duration timeout() const { return options_.timeout; }
  // Ends the watches, at shutdown.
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
