#include "apps/proxy/fleet/view/merged_watch.h"

#include <algorithm>

#include "apps/proxy/serve/object_writer.h"
#include "apps/proxy/serve/replies.h"

namespace keelson::proxy::fleet {
namespace {

constexpr Duration kLookForMembersEvery = 1s;

class MergedEvents final : public EventWriter {
 public:
  MergedEvents(std::shared_ptr<MemberClients> members, MergedRequest request, const FanOut& fan_out,
               std::optional<Table> table)
      : members_(std::move(members)),
        request_(std::move(request)),
        table_(std::move(table)),
        owes_end_mark_(request_.read.marks_end_of_objects) {
    if (!request_.read.sends_objects && request_.versions) awaited_ = *request_.versions;
    std::erase_if(awaited_,
                  [&](const auto& entry) { return !request_.search.wants_cluster(entry.first); });
    const bool lists_newcomers = request_.read.sends_objects || request_.versions;
    for (const MemberResult& result : fan_out.results) add_member(result, lists_newcomers);
    // From here on, `request_` is used only to ask members that join late.
    request_.versions = awaited_;
    request_.read.sends_objects = false;
    request_.access_request.accepts_stale = true;
    looking_.spawn(look_for_members());
  }

  Step append_next(std::string& out) override {
    if (writing_ == nullptr) {
      step_ = begin_next(out);
    } else {
      writing_->append_slice(out);
    }
    if (writing_ != nullptr && writing_->is_writing()) return Step::listing;
    writing_ = nullptr;
    return step_;
  }

  std::string position() const override { return vector_text(versions()); }

 private:
  struct MemberStream {
    MemberStream(MemberResult member_result, const MergedRequest& request,
                 std::optional<Contents> initial, Version after, Signal* wake)
        : result(std::move(member_result)),
          subscription(result.cacher, request.selection, std::move(initial), after, wake),
          objects(request.read, result.cacher->handle()->layout, result.cacher->serializations()) {}

    bool has_expired() const { return subscription.ending() == Subscription::Ending::expired; }

    MemberResult result;
    Subscription subscription;
    ObjectWriter objects;
  };

  // Of a large object it appends only the event's start, and append_next() adds the slices.
  Step begin_next(std::string& out) {
    for (; listed_ < streams_.size(); ++listed_) {
      MemberStream& stream = *streams_[listed_];
      if (!stream.subscription.is_listing()) continue;
      if (const auto event = stream.subscription.next()) {
        append(out, stream, *event);
        return Step::listing;
      }
      has_listed_ = true;
    }
    if (std::exchange(has_listed_, false) || owes_end_mark_) {
      const bool is_end_mark = std::exchange(owes_end_mark_, false);
      // A stream that expired as it was made has sent no objects, so the list is not complete.
      if (std::ranges::any_of(streams_, [](const auto& stream) { return stream->has_expired(); })) {
        return expire(out);
      }
      // A client cannot resume from the version of an initial event, so it gets a bookmark that it
      // can resume from.
      if (request_.read.sends_bookmarks) {
        append_bookmark(out, *request_.layout, request_.read.metadata_only, position(),
                        is_end_mark);
      }
      return Step::wrote;
    }
    if (has_lost_member_) return expire(out);
    // The members take turns, so that a busy one starves no other.
    for (std::size_t tried = 0; tried < streams_.size(); ++tried) {
      MemberStream& stream = *streams_[turn_++ % streams_.size()];
      if (const auto event = stream.subscription.next()) {
        append(out, stream, *event);
        return Step::wrote;
      }
      if (stream.has_expired()) return expire(out);
      if (stream.subscription.ending() != Subscription::Ending::none) return Step::ended;
    }
    return members_->is_closed() ? Step::ended : Step::idle;
  }

  void add_member(MemberResult result, bool lists_newcomer) {
    const std::string name = result.member->name();
    if (result.status == MemberResult::Status::refused) {
      settled_.insert(name);
      has_lost_member_ = has_lost_member_ || awaited_.contains(name);
    }
    if (!result.has_contents()) return;
    settled_.insert(name);
    // The stream must not keep this snapshot in memory for as long as the watch lasts.
    const std::shared_ptr<const VersionedSnapshot> snapshot =
        std::exchange(result.snapshot, nullptr);
    const bool lists = awaited_.erase(name) == 0 && lists_newcomer;
    streams_.push_back(std::make_unique<MemberStream>(
        std::move(result), request_, lists ? std::optional(snapshot->contents) : std::nullopt,
        snapshot->version, &wake));
  }

  Task<> look_for_members() {
    while (!members_->is_closed()) {
      co_await sleep_for(kLookForMembersEvery);
      std::vector<MemberResult> results;
      for (const std::shared_ptr<MemberClient>& member : members_->all()) {
        if (!settled_.contains(member->name()) && request_.search.wants_cluster(member->name()) &&
            member->may_have(request_.resource())) {
          results.push_back({member});
        }
      }
      for (const auto& [name, version] : awaited_) {
        const auto is_it = [&](const MemberResult& result) {
          return result.member->name() == name;
        };
        has_lost_member_ = has_lost_member_ || std::ranges::none_of(results, is_it);
      }
      std::erase_if(results, [&](const MemberResult& result) {
        return !result.member->cacher_for(request_.access_request.asked);
      });
      Scope asking;
      for (MemberResult& result : results) asking.spawn(try_to_add(std::move(result)));
      for (const auto& stream : streams_) {
        if (stream->result.decision.kind == AccessDecision::Kind::allowed_before) {
          asking.spawn(review_again(&stream->result));
        }
      }
      co_await asking.join();
      if (has_lost_member_) wake.notify();
    }
    wake.notify();
  }

  Task<> try_to_add(MemberResult result) {
    co_await query_member(&result, &request_, members_->timeout());
    add_member(std::move(result), true);
    wake.notify();
  }

  // A remembered permission counts only for as long as the member does not answer, so it is asked
  // again.
  Task<> review_again(MemberResult* result) {
    const AccessDecision decision = co_await result->member->authorize(request_.access_request);
    if (decision.kind == AccessDecision::Kind::allowed) result->decision = decision;
    if (decision.kind == AccessDecision::Kind::refused) has_lost_member_ = true;
  }

  // The members that are still sending their initial events are left out, so that a watch that
  // resumes from this version lists them again.
  VersionVector versions() const {
    VersionVector all = awaited_;
    for (const auto& stream : streams_) {
      if (stream->subscription.is_listing()) continue;
      all.emplace(stream->result.member->name(), stream->subscription.position());
    }
    return all;
  }

  void append(std::string& out, MemberStream& stream, const Subscription::Event& event) {
    if (!stream.result.shows(event.entry->key(), request_.search)) return;
    const MemberClient& member = *stream.result.member;
    VersionVector all = versions();
    // The member's entry is the object's own version, so that the client can update the object with
    // it.
    all[member.name()] = event.version;
    if (stream.subscription.is_listing()) all.emplace(kListingMark, 1);
    const std::string version = vector_text(all);
    if (!table_) {
      writing_ = &stream.objects;
      writing_->append_event(out, event.type, *event.entry, version, member.annotation());
      return;
    }
    const Layout& layout = stream.result.cacher->layout();
    const Rendering rendering{.metadata_only = request_.read.metadata_only,
                              .version = version,
                              .annotation = member.annotation()};
    out.append(R"({"type":")").append(event.type).append(R"(","object":)");
    table_->append_whole(out, *event.entry, layout, member.name(), rendering);
    out += "}\n";
  }

  static Step expire(std::string& out) {
    append_expiry(out, "too old resource version: a member has left, or its changes were missed");
    return Step::ended;
  }

  std::shared_ptr<MemberClients> members_;
  MergedRequest request_;
  std::optional<Table> table_;
  bool owes_end_mark_;
  bool has_listed_ = false;
  // Where the members that have yet to join left off.
  VersionVector awaited_;
  // The members that have joined or refused.
  std::set<std::string> settled_;
  bool has_lost_member_ = false;
  std::vector<std::unique_ptr<MemberStream>> streams_;
  // The streams before this index have sent all their initial events.
  std::size_t listed_ = 0;
  std::size_t turn_ = 0;
  // The writer of the event that is not yet whole, and the step to report once it is.
  ObjectWriter* writing_ = nullptr;
  Step step_ = Step::idle;
  Scope looking_;
};

}  // namespace

Task<http::Response> merged_watch(std::shared_ptr<MemberClients> members, MergedRequest request,
                                  FanOut fan_out) {
  std::optional<Table> table = co_await fan_out.table(&request);
  co_return watch_reply(
      request.read, request.layout,
      std::make_unique<MergedEvents>(std::move(members), request, fan_out, std::move(table)));
}

}  // namespace keelson::proxy::fleet
