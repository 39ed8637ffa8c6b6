#include "apps/proxy/serve/read_cost.h"

#include "apps/proxy/store/list_digest.h"

namespace keelson::proxy {

std::optional<ListCosts> cheaper_forwarded(const ReadRequest& read, const StoreSnapshot& known) {
  if (read.verb != ReadRequest::Verb::list || !read.continue_token.empty()) return std::nullopt;
  const Version latest = known.latest().version;
  const std::optional<Version> version = parse_version(read.version);
  // After a restore, the cache would refuse a watch from the version of a forwarded list.
  if ((version && *version <= latest) || latest < known.earlier_epochs_end) return std::nullopt;
  Result<Selection> selection =
      Selection::make(known.contents.layout(), read.ns, read.labels, read.fields);
  if (!selection) return std::nullopt;
  const bool is_everything = selection->is_everything();
  const Cursor cursor(known.contents, *std::move(selection));
  const std::size_t matches = cursor.estimate_matches();
  const std::size_t sent = read.limit > 0 ? std::min(read.limit, matches) : matches;
  // A whole object costs the server at least twice what its metadata does.
  const ListCosts costs{.forwarded = kRequestCost + (read.metadata_only ? sent : 2 * sent),
                        .proof = digest_cost(cursor)};
  // The proof is dearer for a page of a long list, since it covers all pages. It is also dearer for
  // a few objects among many, which both the server and the proxy would have to find.
  const bool is_proof_dear = costs.proof > costs.forwarded + (kRequestCost / 8);
  // The server has a version that is named in its own cache, while a proof makes it ask etcd.
  const bool needs_no_etcd = version && !is_everything;
  return is_proof_dear || needs_no_etcd ? std::optional(costs) : std::nullopt;
}

}  // namespace keelson::proxy
