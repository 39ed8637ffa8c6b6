#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "keelson/async/threads.h"
#include "keelson/base/metrics.h"
#include "keelson/cache/watcher.h"

#include "apps/proxy/store/snapshot.h"

namespace keelson::proxy {

// A loop that is woken for each new snapshot, until `life` expires. A plain value.
struct StoreListener {
  Mailbox<bool>::Sender wake;
  std::weak_ptr<const void> life;
};

// Turns one resource's watch into snapshots. Only the watch changes it. One loop.
class Store final : public WatchSink {
 public:
  using OneLoop = void;

  explicit Store(std::shared_ptr<const Layout> layout);
  // Its last snapshot says that the resource is absent.
  ~Store() override;

  const StoreSnapshot& snapshot() const { return current_; }
  const Published<StoreSnapshot>& published() const { return published_; }
  // Notified with each new snapshot.
  Signal& advanced() { return advanced_; }
  Instant last_change() const { return last_change_; }

  void add_listener(StoreListener listener);
  // Records that the cluster had the present contents at `version`.
  void prove(Version version);
  // A client has been given this version, though no snapshot may have it.
  void note_given(Version version) { highest_version_ = std::max(highest_version_, version); }
  // The server has just named this as its latest version, over the connection that the watch uses.
  // So unless an event comes after all, the watch has missed nothing up to it.
  void note_quiet_through(Version version);
  Version quiet_through() const { return std::max(quiet_through_, current_.latest().version); }

  void list_began() override;
  void listed(Object object) override;
  void list_ended(std::string_view version) override;
  void changed(Event event, Object object) override;
  void progressed(std::string_view version) override;
  void absent() override;
  void failed(const Error& error) override;
  void connected() override;
  void interrupted() override;
  void cannot_watch() override;
  void replayed(std::vector<WatchEvent>&& events) override { replay_ = std::move(events); }
  void replayed_in_part(std::vector<WatchEvent>&& events) override {
    latest_events_ = std::move(events);
  }

 private:
  std::string text_of(const Entry& entry) const;
  std::string uid_of(const Entry& entry) const;
  bool leads_to(const std::vector<WatchEvent>& events, const std::vector<EntryPtr>& entries) const;
  std::optional<std::set<Key>> differences(const Contents& listed, Version version) const;
  bool bridge_gap(const std::vector<EntryPtr>& entries, Version version,
                  const std::vector<WatchEvent>& events);
  std::vector<EntryChange> changes_of(const std::vector<WatchEvent>& events) const;
  void start_epoch(StoreSnapshot::State state, Version version,
                   const std::vector<EntryPtr>& entries);
  void check_protobuf(const Entry& entry);
  void apply(EntryChange change);
  std::vector<std::size_t> topics_of(const EntryChange& change) const;
  bool trim_history();
  void give_up(const Error& error);
  void publish();

  std::shared_ptr<const Layout> layout_;
  StoreSnapshot current_;
  Published<StoreSnapshot> published_;
  Signal advanced_;
  std::vector<StoreListener> listeners_;
  // The list so far, or why it cannot be cached.
  Result<std::vector<EntryPtr>> listing_;
  // The changes that lie between the contents and that list, if the server still has them.
  std::optional<std::vector<WatchEvent>> replay_;
  // Otherwise the last of those changes, as far back as the server has them.
  std::vector<WatchEvent> latest_events_;
  // Of this epoch.
  Version highest_version_ = 0;
  Version quiet_through_ = 0;
  std::uint64_t changes_ = 0;
  std::size_t history_bytes_ = 0;
  Instant last_change_;
  metrics::Gauge objects_;
  std::size_t objects_counted_ = 0;
};

}  // namespace keelson::proxy
