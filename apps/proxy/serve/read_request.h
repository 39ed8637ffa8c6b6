#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "keelson/api/selector.h"
#include "keelson/server/chain.h"

#include "apps/proxy/store/entry.h"

namespace keelson::proxy {

// A get, list or watch that a cache could answer. It knows no cluster, so versions and tokens are
// still text. A plain value.
struct ReadRequest {
  enum class Verb : std::uint8_t { get, list, watch };
  enum class Match : std::uint8_t { unset, not_older_than, exact };

  // Fails, naming the cause, for an invalid request and for one that only the API server can
  // answer: another path than the resource's own, an unknown parameter, or a format other than
  // JSON and the protobuf that is `offered`.
  static Result<ReadRequest> parse(const Call& call, const Resource& resource,
                                   ProtobufPart offered = ProtobufPart::none);

  Verb verb = Verb::get;
  // Empty for all namespaces, and for a cluster-scoped resource.
  std::string ns;
  // Set only for a get.
  std::string name;
  LabelSelector labels;
  FieldSelector fields;
  std::string version;
  Match match = Match::unset;
  // 0 means no limit. As in the API server, a list at resourceVersion 0 has none.
  std::size_t limit = 0;
  std::string continue_token;

  bool metadata_only = false;
  Encoding encoding = Encoding::json;
  // Whether JSON will do, where `encoding` is protobuf and an object does not have that.
  bool accepts_json = false;
  bool accepts_gzip = false;

  // Whether a watch begins with an ADDED for every object, and marks their end with a bookmark.
  bool sends_objects = false;
  bool marks_end_of_objects = false;
  bool sends_bookmarks = false;
  // From timeoutSeconds. 0 lets the server choose.
  Duration lifetime{};
};

// A list's continue token. It has the API server's format, so either can serve the next page.
struct ContinueToken {
  // `ns` is the namespace in the list's path. Returns nothing for a token in any other format.
  static std::optional<ContinueToken> parse(std::string_view text, const Resource& resource,
                                            std::string_view ns);
  std::string text(std::string_view ns) const;

  Version version = 0;
  Key last;
};

}  // namespace keelson::proxy
