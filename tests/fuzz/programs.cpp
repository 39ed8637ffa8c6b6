#include "keelson/base/text.h"
#include "keelson/value/json.h"
#include "keelson/value/yaml.h"

#include "apps/proxy/fleet/members/origin.h"
#include "apps/proxy/fleet/table/field_path.h"
#include "apps/proxy/fleet/unwrap.h"
#include "apps/proxy/fleet/view/search.h"
#include "apps/proxy/store/list_digest.h"
#include "apps/replicate/intent.h"
#include "tests/fuzz/targets.h"

namespace keelson::fuzz {
namespace {

namespace fleet = proxy::fleet;

constexpr std::string_view kSearched =
    R"({"metadata":{"creationTimestamp":"2025-01-01T00:00:00Z","annotations":{"a.b/c":"d"},)"
    R"("ownerReferences":[{"kind":"Job","name":"a"}]},"list":[{"type":"Ready","is":[1,null]},{}]})";

Verdict search_terms(std::string_view input) {
  std::string labels(input);
  const auto search = fleet::Search::take_from(labels, Timestamp());
  if (!search || labels == input) return false;
  if (labels.contains("search.keelson.dev/")) return Error("a search term would reach a member");
  if (!search->wants_body(kSearched) && !search->reads_bodies()) {
    return Error("it turns down a body that it would not have read");
  }
  return true;
}

// Empty when it is refused.
std::string digest_in(std::string_view input, std::size_t piece_bytes) {
  proxy::ListDigestReader reader;
  for (std::size_t at = 0; at < input.size(); at += piece_bytes) {
    if (!reader.feed(input.substr(at, piece_bytes))) return {};
  }
  const Result<proxy::ListDigest> digest = reader.finish();
  return digest ? fmt::format("{} {} {}", digest->version, digest->count, digest->newest) : "";
}

}  // namespace

Verdict fleet_query(std::string_view input) {
  const auto versions = fleet::parse_vector(input);
  if (versions) {
    KEELSON_TRY(const auto again, fleet::parse_vector(fleet::vector_text(*versions)));
    if (again != *versions) return Error("a version prints as another");
  }
  const auto token = fleet::PageToken::parse(input);
  if (token) {
    KEELSON_TRY(const auto again, fleet::PageToken::parse(token->text()));
    if (again.cluster != token->cluster || again.within != token->within) {
      return Error("a token prints as another");
    }
  }
  KEELSON_TRY(const bool is_search, search_terms(input));
  static const Value object = parse_json(kSearched).value();
  const bool is_path =
      !fleet::values_at(kSearched, input).empty() || !fleet::find_json_path(object, input).empty();
  return versions || token || is_search || is_path;
}

Verdict member_bodies(std::string_view input) {
  const std::string digest = digest_in(input, input.size());
  if (digest != digest_in(input, 1)) return Error("a digest depends on where the bytes are cut");
  bool is_edited = false;
  for (const char* type : {"application/json", "application/yaml", "application/protobuf"}) {
    for (const bool is_inferred : {false, true}) {
      http::Request request{.headers = {{"content-type", type}}, .body = std::string(input)};
      if (!fleet::unwrap(request, {"a", is_inferred}) || request.body == input) continue;
      const std::string once = request.body;
      KEELSON_CHECK(fleet::unwrap(request, {"a", is_inferred}));
      if (request.body != once) return fail("a mark is left in {}", quote(once));
      is_edited = true;
    }
  }
  return is_edited || !digest.empty();
}

Verdict replicate_annotations(std::string_view input) {
  const Result<Value> annotations = parse_yaml(input);
  if (!annotations || !annotations->is_map()) return false;
  const Object secret = Object::make(resources::secrets(), "a", "b")
                            .with({"metadata", "annotations"}, *annotations)
                            .with({"data", "key"}, "dg==");
  const Object cached = replicate::project(secret);
  if (cached.value().contains("data")) return Error("the cache would hold a Secret's data");
  const replicate::Intent& intent = replicate::intent_of(cached);
  if (intent.is_frozen && intent.problem.empty()) return Error("it is frozen, and says not why");
  if (replicate::read_record(replicate::without_bookkeeping(secret))) {
    return Error("a record outlives its annotations");
  }
  return intent.problem.empty() &&
         (intent.to.matches("team-1") || intent.pulls || replicate::read_record(secret));
}

}  // namespace keelson::fuzz
