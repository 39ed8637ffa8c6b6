#pragma once

#include <memory>
#include <optional>
#include <string>

#include "apps/proxy/fleet/members/member_client.h"
#include "apps/proxy/fleet/members/origin.h"
#include "apps/proxy/fleet/table/table.h"
#include "apps/proxy/fleet/view/search.h"
#include "apps/proxy/serve/read_request.h"

namespace keelson::proxy::fleet {

// A parsed request to the merged view. A plain value.
struct MergedRequest {
  // A get, list or watch. On Karmada's search path any version will do, and a get is a list.
  static Result<MergedRequest> of_read(const Call& call, std::shared_ptr<const Layout> layout,
                                       bool is_search_path);
  // A write, or a request for a subresource. The result is a get that finds which member has the
  // object.
  static Result<MergedRequest> of_named_object(const Call& call,
                                               std::shared_ptr<const Layout> layout);

  const Resource& resource() const { return layout->resource(); }

  std::shared_ptr<const Layout> layout;
  // It has no selectors, so that one access review covers all of a user's searches.
  AccessRequest access_request;
  ReadRequest read;
  Search search;
  Selection selection;
  // From the resourceVersion or the continue token.
  std::optional<VersionVector> versions;
  bool is_exact = false;
  // Where a later page begins.
  std::string first_cluster;
  std::optional<Key> after;
  // Set when the caller wants a Table.
  std::optional<Table::Include> table;
  bool items_have_kinds = false;
  // It reads one object or its logs, and so can do without a member that is down.
  bool is_read_by_name = false;
};

}  // namespace keelson::proxy::fleet
