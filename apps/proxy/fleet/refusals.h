#pragma once

#include "keelson/server/chain.h"

// The requests that could act on other objects, or in another cluster, than their sender meant. Any
// thread.
namespace keelson::proxy::fleet {

// For a request that is about to be passed on. A server would take a search term for a label that
// no object has, and so `cluster!=eu` would select everything in eu.
Result<> check_no_search_terms(const Attributes& asked);

// For every request to the merged view.
Result<> check_merged_request(const Call& call);

// For a request to the merged view that is about to go to the home cluster.
Result<> check_unmerged_request(const Call& call);

// Whether it is a TokenReview, an access review or the like, whose creation stores nothing.
bool is_review(const Attributes& asked);

}  // namespace keelson::proxy::fleet
