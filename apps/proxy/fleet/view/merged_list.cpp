#include "apps/proxy/fleet/view/merged_list.h"

#include <algorithm>

#include "apps/proxy/fleet/table/field_path.h"
#include "apps/proxy/fleet/view/scan.h"
#include "apps/proxy/serve/replies.h"

namespace keelson::proxy::fleet {
namespace {

// A search yields to the loop's other requests after this much work. Testing a key counts as 1, and
// testing an object's body as kBodyWork.
constexpr std::size_t kWorkPerTurn = 32'768;
constexpr std::size_t kBodyWork = 64;

struct Hit {
  const MemberResult* result = nullptr;
  const Entry* entry = nullptr;
  // The value that the object is sorted by.
  Value rank = {};
};

// Numbers sort first, then strings, and missing values last.
bool ranks_before(const Value& left, const Value& right) {
  if (left.is_number() && right.is_number()) return left.as_real() < right.as_real();
  if (left.is_number() != right.is_number()) return left.is_number();
  if (left.is_null() != right.is_null()) return right.is_null();
  return left.as_string() < right.as_string();
}

// One list's objects. They are found as they are written, unless gather() has found them first.
class MergedItems {
 public:
  MergedItems(MergedRequest request, FanOut fan_out, std::optional<Table> table)
      : request_(std::move(request)), fan_out_(std::move(fan_out)), table_(std::move(table)) {}

  Task<ListHead> prepare() {
    VersionVector versions = fan_out_.versions();
    // A later page does not ask the members that come before it, so their versions come from the
    // continue token.
    if (request_.is_exact && request_.versions) versions = *request_.versions;
    ListHead head{.version = vector_text(versions)};
    if (table_) head.columns = request_.search.counts ? Table::count_columns() : table_->columns();
    const Search& search = request_.search;
    const std::size_t page = search.reshapes() ? 0 : request_.read.limit;
    if (page == 0 && !search.reshapes() && !search.reads_bodies()) co_return head;

    const bool needs_all = search.counts || !search.order_by.empty();
    co_await gather(needs_all ? 0 : std::max(search.limit, page > 0 ? page + 1 : 0));
    if (search.counts) {
      head.remaining = hits_.size();
    } else if (page > 0 && hits_.size() > page) {
      hits_.pop_back();
      const MemberResult& last = *hits_.back().result;
      const ContinueToken within{last.snapshot->version, hits_.back().entry->key()};
      head.continue_token =
          PageToken{versions, last.member->name(), within.text(request_.read.ns)}.text();
    } else if (!search.order_by.empty()) {
      put_in_order();
    }
    co_return head;
  }

  bool append_next(std::string& out) {
    if (request_.search.counts) return table_ && append_count(out);
    const Hit hit = is_gathered_ ? next_gathered() : next_candidate();
    if (hit.entry == nullptr) return false;
    const MemberClient& member = *hit.result->member;
    const Layout& layout = hit.result->snapshot->contents.layout();
    const Rendering rendering{.metadata_only = request_.read.metadata_only,
                              .is_item = !request_.items_have_kinds,
                              .annotation = member.annotation()};
    if (table_) {
      table_->append_row(out, *hit.entry, layout, member.name(), rendering);
    } else {
      hit.entry->append_to(out, layout, rendering);
    }
    return true;
  }

 private:
  Hit next_gathered() { return written_ < hits_.size() ? hits_[written_++] : Hit(); }

  // The next object that passes every filter except those that read its body.
  Hit next_candidate() {
    for (; place_ < fan_out_.results.size(); ++place_, scan_.reset()) {
      const MemberResult& result = fan_out_.results[place_];
      if (!result.has_contents()) continue;
      if (!scan_) {
        scan_.emplace(
            result.snapshot->contents, request_.selection,
            result.member->name() == request_.first_cluster ? request_.after : std::nullopt);
      }
      while (const Entry* entry = scan_->next()) {
        if (result.shows(entry->key(), request_.search)) return {&result, entry};
      }
    }
    return {};
  }

  // Collects up to `most` matches, or all of them if it is 0.
  Task<> gather(std::size_t most) {
    is_gathered_ = true;
    const Search& search = request_.search;
    std::size_t work = 0;
    while (most == 0 || hits_.size() < most) {
      Hit hit = next_candidate();
      if (hit.entry == nullptr) break;
      json_.clear();
      if (!search.reads_bodies() || search.wants_body(json_of(hit))) {
        if (!search.order_by.empty() && !search.counts) hit.rank = rank_of(hit);
        hits_.push_back(std::move(hit));
      }
      work += json_.empty() ? 1 : kBodyWork;
      if (work < kWorkPerTurn) continue;
      work = 0;
      co_await yield();
    }
  }

  std::string_view json_of(const Hit& hit) {
    if (json_.empty()) hit.entry->append_to(json_, hit.result->snapshot->contents.layout(), {});
    return json_;
  }

  Value rank_of(const Hit& hit) {
    const std::string& path = request_.search.order_by;
    if (path == "cluster") return hit.result->member->name();
    if (path == "metadata.name") return hit.entry->key().name();
    if (path == "metadata.namespace") return hit.entry->key().ns();
    const std::vector<Value> found = values_at(json_of(hit), path);
    if (found.empty() || found.front().is_map()) return {};
    return found.front().is_bool() ? Value(text_of(found.front())) : found.front();
  }

  void put_in_order() {
    const Search& search = request_.search;
    std::ranges::stable_sort(hits_, [&](const Hit& left, const Hit& right) {
      const bool turns = search.is_descending && !left.rank.is_null() && !right.rank.is_null();
      return turns ? ranks_before(right.rank, left.rank) : ranks_before(left.rank, right.rank);
    });
    if (search.limit > 0 && hits_.size() > search.limit) hits_.resize(search.limit);
  }

  bool append_count(std::string& out) {
    while (written_ < fan_out_.results.size()) {
      const MemberResult& result = fan_out_.results[written_++];
      if (!result.has_contents()) continue;
      const auto own = std::ranges::equal_range(hits_, &result, {}, &Hit::result);
      Table::append_count(out, result.member->name(), own.size());
      return true;
    }
    return false;
  }

  MergedRequest request_;
  FanOut fan_out_;
  std::optional<Table> table_;
  std::size_t place_ = 0;
  std::optional<Scan> scan_;
  bool is_gathered_ = false;
  std::vector<Hit> hits_;
  std::size_t written_ = 0;
  // The JSON of the current object, which is decompressed only if it is needed.
  std::string json_;
};

}  // namespace

Task<http::Response> merged_list(MergedRequest request, FanOut fan_out) {
  std::optional<Table> table = co_await fan_out.table(&request);
  const auto items = std::make_shared<MergedItems>(request, std::move(fan_out), std::move(table));
  const ListHead head = co_await items->prepare();
  co_return list_reply(request.read, *request.layout, head,
                       [items](std::string& out) { return items->append_next(out); });
}

}  // namespace keelson::proxy::fleet
