#pragma once

#include <optional>

#include "apps/proxy/serve/read_request.h"
#include "apps/proxy/store/snapshot.h"

namespace keelson::proxy {

// What a list would cost the API server either way, in the units of digest_cost(). A plain value.
struct ListCosts {
  std::size_t forwarded = 0;
  // The proof that the cache is up to date, which any number of lists can share.
  std::size_t proof = 0;
};

// Returns the costs of a list that, when it comes alone, is cheaper forwarded than answered from
// the cache. Returns nothing for any other read.
std::optional<ListCosts> cheaper_forwarded(const ReadRequest& read, const StoreSnapshot& known);

}  // namespace keelson::proxy
