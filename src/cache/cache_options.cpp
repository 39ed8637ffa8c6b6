#include <algorithm>

#include "keelson/cache/cache.h"

namespace keelson {
namespace {

bool select_the_same(const Query& left, const Query& right) {
  return left.ns == right.ns && left.labels.text() == right.labels.text() &&
         left.fields.text() == right.fields.text();
}

// Keeps only the namespace and the selectors that both queries have.
Query wider_query(Query query, const Query& other) {
  if (query.ns != other.ns) query.ns.clear();
  if (query.labels.text() != other.labels.text()) query.labels = {};
  std::vector<FieldSelector::Requirement> common = query.fields.requirements();
  std::erase_if(common, [&](const auto& ours) {
    return std::ranges::none_of(other.fields.requirements(), [&](const auto& theirs) {
      return ours.field == theirs.field && ours.equal == theirs.equal && ours.value == theirs.value;
    });
  });
  query.fields = FieldSelector(std::move(common));
  return query;
}

// A metadata-only reader that shares a cache of whole objects needs only their metadata.
FieldMask needed_fields(const CacheOptions& options) {
  return options.query.metadata_only && options.fields.empty() ? FieldMask{"metadata"}
                                                               : options.fields;
}

}  // namespace

Object CacheOptions::project(const Object& object) const {
  Object kept = fields.select(object);
  if (!projection) {
    return kept.metadata().contains("managedFields") ? kept.without({"metadata", "managedFields"})
                                                     : kept;
  }
  kept = projection(kept);
  // Without all of them, a controller might not see its own finalizer, or might erase another's.
  const Value& finalizers = object.metadata()["finalizers"];
  if (finalizers.size() == 0 || kept.metadata()["finalizers"] == finalizers) return kept;
  return kept.with({"metadata", "finalizers"}, finalizers).with_attachment_of(kept);
}

Result<CacheOptions> CacheOptions::merged(const CacheOptions& other) const {
  const auto conflict = [&](std::string_view why) {
    return fail("two caches of {} cannot share a watch: {}", query.resource.qualified_name(), why);
  };
  CacheOptions both = *this;
  both.query = wider_query(query, other.query);
  for (const CacheOptions* each : {this, &other}) {
    if (!each->may_widen && !select_the_same(each->query, both.query)) {
      return conflict("they select different objects, and the narrower one lacks `may_widen`");
    }
  }
  const bool is_same_shape =
      query.metadata_only == other.query.metadata_only && fields == other.fields;
  if (projection != other.projection || (projection && !is_same_shape)) {
    return conflict("one has a projection function that the other lacks; declare `fields` instead");
  }
  if (!is_same_shape) both.fields = needed_fields(*this).merged(needed_fields(other));
  both.query.metadata_only = query.metadata_only && other.query.metadata_only;
  for (const Index& index : other.indexes) {
    const auto same = std::ranges::find(indexes, index.name, &Index::name);
    if (same == indexes.end()) {
      both.indexes.push_back(index);
    } else if (same->terms != index.terms) {
      return conflict(fmt::format("they have different indexes named {}", index.name));
    }
  }
  both.gates_readiness |= other.gates_readiness;
  both.may_widen &= other.may_widen;
  return both;
}

bool CacheOptions::serves(const CacheOptions& other) const {
  const Result<CacheOptions> both = merged(other);
  return both && select_the_same(both->query, query) &&
         both->query.metadata_only == query.metadata_only &&
         needed_fields(*both) == needed_fields(*this) && both->indexes.size() == indexes.size();
}

}  // namespace keelson
