#pragma once

#include <string>
#include <string_view>

#include "keelson/api/protobuf.h"
#include "keelson/client/client.h"

#include "apps/proxy/store/contents.h"

namespace keelson::proxy {

// A summary of the objects that a selection held at one resourceVersion: how many, and the newest
// version among them. A plain value.
//
// A cache that has seen `newest` has every one of those objects as it was then. So if it has no
// more than `count` that match, it has missed no deletion either.
struct ListDigest {
  Version version = 0;
  std::size_t count = 0;
  Version newest = 0;
};

// What a list costs the API server is counted in the objects of a digest. The request itself costs
// about as much as this many.
inline constexpr std::size_t kRequestCost = 64;
// The server tests about this many objects against selectors for the cost of one.
inline constexpr std::size_t kTestsPerObject = 16;

// An estimate for a digest of what the cursor has left.
std::size_t digest_cost(const Cursor& cursor);

// Reads a PartialObjectMetadataList in protobuf as it arrives, holding one item at most. The API
// server encodes protobuf several times faster than JSON. One owner.
class ListDigestReader {
 public:
  Result<> feed(std::string_view piece);
  Result<ListDigest> finish() const;

 private:
  protobuf::Splitter splitter_{protobuf::Splitter::Shape::list};
  ListDigest digest_;
};

// Lists the selection's metadata at the cluster's latest version, and summarizes it.
Task<Result<ListDigest>> fetch_list_digest(Client client, Resource resource, Selection selection);

// A range that is all but certain to be empty.
Range empty_range(const Resource& resource);
// A list that is all but certain to be empty, and costs the server one look-up. Its version is the
// cluster's latest, or with `version` "0" the one that the server's own cache has reached.
Task<Result<Value>> probe(Client client, Resource resource, std::string version = {});

}  // namespace keelson::proxy
