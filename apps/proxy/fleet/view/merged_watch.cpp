#include "apps/proxy/fleet/view/merged_watch.h"

#include <algorithm>

#include "apps/proxy/serve/replies.h"

namespace keelson::proxy::fleet {
namespace {

constexpr Duration kLookForMembersEvery = 1s;

class MergedEvents final : public EventWriter {
 public:
  MergedEvents(std::shared_ptr<Seats> seats, Inquiry inquiry, const Survey& survey,
               std::optional<Table> table)
      : seats_(std::move(seats)),
        inquiry_(std::move(inquiry)),
        table_(std::move(table)),
        owes_end_mark_(inquiry_.reading.marks_end_of_objects) {
    if (!inquiry_.reading.sends_objects && inquiry_.versions) awaited_ = *inquiry_.versions;
    std::erase_if(awaited_,
                  [&](const auto& entry) { return !inquiry_.search.wants_cluster(entry.first); });
    const bool lists_newcomers = inquiry_.reading.sends_objects || inquiry_.versions;
    for (const Share& share : survey.shares) take_in(share, lists_newcomers);
    // From here on, the inquiry is what a late member is asked.
    inquiry_.versions = awaited_;
    inquiry_.reading.sends_objects = false;
    inquiry_.petition.takes_old_data = true;
    looking_.spawn(look_for_members());
  }

  Step append_next(std::string& out) override {
    for (; listed_ < lanes_.size(); ++listed_) {
      Lane& lane = *lanes_[listed_];
      if (!lane.subscription.is_listing()) continue;
      if (const auto event = lane.subscription.next()) {
        append(out, lane, *event);
        return Step::listing;
      }
      has_listed_ = true;
    }
    if (std::exchange(has_listed_, false) || owes_end_mark_) {
      const bool is_end_mark = std::exchange(owes_end_mark_, false);
      // A lane that expired at birth has not listed.
      if (std::ranges::any_of(lanes_, [](const auto& lane) { return lane->has_expired(); })) {
        return expire(out);
      }
      // No listed object's version can be resumed from.
      if (inquiry_.reading.sends_bookmarks) {
        append_bookmark(out, *inquiry_.layout, inquiry_.reading.metadata_only, position(),
                        is_end_mark);
      }
      return Step::wrote;
    }
    if (has_lost_member_) return expire(out);
    // In turns, so that a busy member starves no other.
    for (std::size_t tried = 0; tried < lanes_.size(); ++tried) {
      Lane& lane = *lanes_[turn_++ % lanes_.size()];
      if (const auto event = lane.subscription.next()) {
        append(out, lane, *event);
        return Step::wrote;
      }
      if (lane.has_expired()) return expire(out);
      if (lane.subscription.ending() != Subscription::Ending::none) return Step::ended;
    }
    return seats_->is_closed() ? Step::ended : Step::idle;
  }

  std::string position() const override { return vector_text(versions()); }

 private:
  struct Lane {
    Lane(Share given, const Selection& selection, std::optional<Contents> initial, Version after,
         Signal* wake)
        : share(std::move(given)),
          subscription(share.replica, selection, std::move(initial), after, wake) {}

    bool has_expired() const { return subscription.ending() == Subscription::Ending::expired; }

    Share share;
    Subscription subscription;
  };

  void take_in(Share share, bool lists_newcomer) {
    const std::string name = share.seat->name();
    if (share.standing == Share::Standing::refused) {
      settled_.insert(name);
      has_lost_member_ = has_lost_member_ || awaited_.contains(name);
    }
    if (!share.is_given()) return;
    settled_.insert(name);
    // The lane must not hold these contents for as long as the watch lasts.
    const std::shared_ptr<const Edition> edition = std::exchange(share.edition, nullptr);
    const bool lists = awaited_.erase(name) == 0 && lists_newcomer;
    lanes_.push_back(std::make_unique<Lane>(std::move(share), inquiry_.selection,
                                            lists ? std::optional(edition->contents) : std::nullopt,
                                            edition->version, &wake));
  }

  Task<> look_for_members() {
    while (!seats_->is_closed()) {
      co_await sleep_for(kLookForMembersEvery);
      std::vector<Share> shares;
      for (const std::shared_ptr<Seat>& seat : seats_->all()) {
        if (!settled_.contains(seat->name()) && inquiry_.search.wants_cluster(seat->name()) &&
            seat->may_have(inquiry_.resource())) {
          shares.push_back({seat});
        }
      }
      for (const auto& [name, version] : awaited_) {
        const auto is_it = [&](const Share& share) { return share.seat->name() == name; };
        has_lost_member_ = has_lost_member_ || std::ranges::none_of(shares, is_it);
      }
      std::erase_if(shares, [&](const Share& share) {
        return !share.seat->replica_for(inquiry_.petition.asked);
      });
      Scope asking;
      for (Share& share : shares) asking.spawn(invite(std::move(share)));
      for (const auto& lane : lanes_) {
        if (lane->share.verdict.kind == Verdict::Kind::allowed_before) {
          asking.spawn(review_again(&lane->share));
        }
      }
      co_await asking.join();
      if (has_lost_member_) wake.notify();
    }
    wake.notify();
  }

  Task<> invite(Share share) {
    co_await consult(&share, &inquiry_, seats_->timeout());
    take_in(std::move(share), true);
    wake.notify();
  }

  // An old permission counts only for as long as the member is silent.
  Task<> review_again(Share* share) {
    const Verdict verdict = co_await share->seat->authorize(inquiry_.petition);
    if (verdict.kind == Verdict::Kind::allowed) share->verdict = verdict;
    if (verdict.kind == Verdict::Kind::refused) has_lost_member_ = true;
  }

  // It lacks the members that are still listing, so that a new watch would list them.
  VersionVector versions() const {
    VersionVector all = awaited_;
    for (const auto& lane : lanes_) {
      if (lane->subscription.is_listing()) continue;
      all.emplace(lane->share.seat->name(), lane->subscription.position());
    }
    return all;
  }

  void append(std::string& out, const Lane& lane, const Subscription::Event& event) {
    if (!lane.share.shows(event.entry->key(), inquiry_.search)) return;
    const Seat& seat = *lane.share.seat;
    VersionVector all = versions();
    // The object's own, so that it can be written back.
    all[seat.name()] = event.version;
    if (lane.subscription.is_listing()) all.emplace(kListingMark, 1);
    const std::string version = vector_text(all);
    const Layout& layout = lane.share.replica->layout();
    const Rendering rendering{.metadata_only = inquiry_.reading.metadata_only,
                              .version = version,
                              .annotation = seat.annotation()};
    if (!table_) {
      append_event(out, event.type, *event.entry, layout, rendering);
      return;
    }
    out.append(R"({"type":")").append(event.type).append(R"(","object":)");
    table_->append_whole(out, *event.entry, layout, seat.name(), rendering);
    out += "}\n";
  }

  static Step expire(std::string& out) {
    append_expiry(out, "too old resource version: a member has left, or its changes were missed");
    return Step::ended;
  }

  std::shared_ptr<Seats> seats_;
  Inquiry inquiry_;
  std::optional<Table> table_;
  bool owes_end_mark_;
  bool has_listed_ = false;
  // Where the members that have yet to join left off.
  VersionVector awaited_;
  // The members that have joined or refused.
  std::set<std::string> settled_;
  bool has_lost_member_ = false;
  std::vector<std::unique_ptr<Lane>> lanes_;
  // The lanes before this one have given all their objects.
  std::size_t listed_ = 0;
  std::size_t turn_ = 0;
  Scope looking_;
};

}  // namespace

Task<http::Response> merged_watch(std::shared_ptr<Seats> seats, Inquiry inquiry, Survey survey) {
  std::optional<Table> table = co_await survey.table(&inquiry);
  co_return watch_reply(
      inquiry.reading, inquiry.layout,
      std::make_unique<MergedEvents>(std::move(seats), inquiry, survey, std::move(table)));
}

}  // namespace keelson::proxy::fleet
