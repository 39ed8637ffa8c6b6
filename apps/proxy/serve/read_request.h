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

  // It fails, naming the cause, for what is invalid and for what only the API server can answer:
  // another path than the resource's own, a parameter that it does not know, or another format.
  static Result<ReadRequest> parse(const Call& call, const Resource& resource);

  Verb verb = Verb::get;
  // Empty for every namespace, and for a resource that has none.
  std::string ns;
  // Of a get.
  std::string name;
  LabelSelector labels;
  FieldSelector fields;
  std::string version;
  Match match = Match::unset;
  // 0 for none, as at version 0.
  std::size_t limit = 0;
  std::string continue_token;

  bool metadata_only = false;
  bool accepts_gzip = false;

  // A watch begins with every object, and may mark their end with a bookmark.
  bool sends_objects = false;
  bool marks_end_of_objects = false;
  bool sends_bookmarks = false;
  // 0 leaves it to the server.
  Duration lifetime{};
};

// Where a list goes on. Its text is the API server's, so either can serve the next page.
struct ContinueToken {
  // `ns` is the one in the list's path. Nothing when it is not of the usual form.
  static std::optional<ContinueToken> parse(std::string_view text, const Resource& resource,
                                            std::string_view ns);
  std::string text(std::string_view ns) const;

  Version version = 0;
  Key last;
};

}  // namespace keelson::proxy
