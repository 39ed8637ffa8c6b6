#include "apps/proxy/fleet/view/merged_list.h"

#include <algorithm>

#include "keelson/base/text.h"

#include "apps/proxy/fleet/table/field_path.h"
#include "apps/proxy/fleet/view/owner_filter.h"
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
  // The value that the object is sorted by, or an array of them if the search has several keys.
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
    if (search.counts) {
      co_await gather(0);
      head.remaining = hits_.size();
      co_return head;
    }
    if (search.reshapes()) {
      co_await gather_window(&head);
      co_return head;
    }
    const std::size_t page = request_.read.limit;
    if (page == 0 && !search.reads_bodies()) co_return head;
    co_await gather(page > 0 ? page + 1 : 0);
    if (page > 0 && hits_.size() > page) {
      hits_.pop_back();
      const MemberResult& last = *hits_.back().result;
      const ContinueToken within{last.snapshot->version, hits_.back().entry->key()};
      head.continue_token =
          PageToken{versions, last.member->name(), within.text(request_.read.ns)}.text();
    }
    co_return head;
  }

  // The kinds of owners that the search could not follow.
  std::vector<std::string> unread_kinds() const {
    std::set<std::string> kinds;
    for (const auto& [result, filter] : owner_filters_) {
      kinds.insert(filter.unread_kinds().begin(), filter.unread_kinds().end());
    }
    return {kinds.begin(), kinds.end()};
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
      bool is_wanted = !search.reads_bodies() || search.wants_body(json_of(hit));
      if (is_wanted && search.controller.is_given()) {
        OwnerFilter& filter =
            owner_filters_.try_emplace(hit.result, &request_, hit.result->member).first->second;
        is_wanted = co_await filter.matches(hit.entry->key().ns(), json_of(hit));
      }
      if (is_wanted) {
        if (!search.order.empty() && !search.counts) hit.rank = rank_of(hit);
        hits_.push_back(std::move(hit));
      }
      work += json_.empty() ? 1 : kBodyWork;
      if (work < kWorkPerTurn) continue;
      work = 0;
      co_await yield();
    }
  }

  // Collects the matches that the search's order, offset and limit leave.
  Task<> gather_window(ListHead* head) {
    const Search& search = request_.search;
    // kubectl asks for every page, so a limit among the labels gets no token unless it asks for
    // one.
    const bool is_paged = search.pages_by_offset && search.limit == 0;
    const std::size_t size = is_paged ? request_.read.limit : search.limit;
    const bool needs_all = size == 0 || !search.order.empty() || search.counts_remaining;
    co_await gather(needs_all ? 0 : search.offset + size + 1);
    if (!search.order.empty()) put_in_order();
    const std::size_t end = size == 0 ? hits_.size() : std::min(hits_.size(), search.offset + size);
    if (search.counts_remaining) head->remaining = hits_.size() - end;
    if (end < hits_.size() && search.continues.value_or(is_paged)) {
      head->continue_token = std::to_string(end);
    }
    hits_.resize(end);
    written_ = search.offset;
  }

  std::string_view json_of(const Hit& hit) {
    if (json_.empty()) hit.entry->append_to(json_, hit.result->snapshot->contents.layout(), {});
    return json_;
  }

  Value rank_of(const Hit& hit) {
    const std::vector<Search::SortKey>& order = request_.search.order;
    if (order.size() == 1) return rank_by(hit, order.front().path);
    std::vector<Value> ranks;
    ranks.reserve(order.size());
    for (const Search::SortKey& key : order) ranks.push_back(rank_by(hit, key.path));
    return Value::array(std::move(ranks));
  }

  Value rank_by(const Hit& hit, const std::string& path) {
    if (path == "metadata.resourceVersion") return hit.entry->version();
    if (path == "cluster") return hit.result->member->name();
    if (path == "metadata.name") return hit.entry->key().name();
    if (path == "metadata.namespace") return hit.entry->key().ns();
    const std::vector<Value> found = values_at(json_of(hit), path);
    if (found.empty() || found.front().is_map()) return {};
    return found.front().is_bool() ? Value(text_of(found.front())) : found.front();
  }

  void put_in_order() {
    const std::vector<Search::SortKey>& order = request_.search.order;
    std::ranges::stable_sort(hits_, [&](const Hit& one, const Hit& other) {
      for (std::size_t place = 0; place < order.size(); ++place) {
        const Value& left = order.size() == 1 ? one.rank : one.rank[place];
        const Value& right = order.size() == 1 ? other.rank : other.rank[place];
        const bool turns = order[place].is_descending && !left.is_null() && !right.is_null();
        if (ranks_before(left, right)) return !turns;
        if (ranks_before(right, left)) return turns;
      }
      return false;
    });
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
  std::map<const MemberResult*, OwnerFilter> owner_filters_;
  // The JSON of the current object, which is decompressed only if it is needed.
  std::string json_;
};

}  // namespace

Task<http::Response> merged_list(MergedRequest request, FanOut fan_out) {
  std::optional<Table> table = co_await fan_out.table(&request);
  const auto items = std::make_shared<MergedItems>(request, std::move(fan_out), std::move(table));
  const ListHead head = co_await items->prepare();
  http::Response reply = list_reply(request.read, *request.layout, head,
                                    [items](std::string& out) { return items->append_next(out); });
  if (const std::vector<std::string> kinds = items->unread_kinds(); !kinds.empty()) {
    add_warning(reply,
                "owners of these kinds were not followed, since they are not merged or you "
                "may not list them: " +
                    quote(join(kinds, ", ")));
  }
  co_return reply;
}

}  // namespace keelson::proxy::fleet
