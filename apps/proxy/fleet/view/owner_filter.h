#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>

#include "apps/proxy/fleet/view/merged_request.h"

namespace keelson::proxy::fleet {

// Tests one member's objects against a search's Search::Controller. One loop.
class OwnerFilter {
 public:
  using OneLoop = void;

  // `request` must outlive it.
  OwnerFilter(const MergedRequest* request, std::shared_ptr<MemberClient> member)
      : request_(request), member_(std::move(member)) {}

  // `json` is the object's, and is read before the call returns.
  Task<bool> matches(std::string_view ns, std::string_view json);
  // The kinds of owners that it could not follow, since they are not cached or the caller may not
  // list them.
  const std::set<std::string>& unread_kinds() const { return unread_kinds_; }

 private:
  Task<bool> leads_to_match(std::string ns, Value reference);
  std::optional<Resource> resource_of(const Value& reference);
  Task<bool> may_list(Resource resource);

  const MergedRequest* request_;
  std::shared_ptr<MemberClient> member_;
  // By the UID of an object's controller, which many objects share.
  std::map<std::string, bool> verdicts_;
  std::map<Resource, bool> rights_;
  std::set<std::string> unread_kinds_;
};

}  // namespace keelson::proxy::fleet
