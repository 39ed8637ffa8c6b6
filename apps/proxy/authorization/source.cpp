#include "apps/proxy/authorization/source.h"

#include "keelson/cache/watcher.h"
#include "keelson/value/sharing.h"

namespace keelson::proxy::authorization {

class Source::Sink final : public WatchSink {
 public:
  Sink(const Source* source, Duration max_staleness)
      : source_(source), max_staleness_(max_staleness), objects_(source->options_.indexes) {}

  void list_began() override {
    listed_.clear();
    list_began_ = now();
  }

  void listed(Object object) override { listed_.push_back(summary_of(object)); }

  void list_ended(std::string_view /*version*/) override {
    objects_ = Snapshot(objects_.indexes(), std::exchange(listed_, {}));
    publish(list_began_);
  }

  void changed(Event event, Object object) override {
    if (event == Event::deleted) {
      objects_ = objects_.without(object.key());
    } else {
      const Object summary = summary_of(object);
      const Object* known = objects_.get(object.key());
      if (known == nullptr || *known != summary) objects_ = objects_.with(summary);
    }
    publish(now());
  }

  void progressed(std::string_view /*version*/) override { publish(now()); }
  void connected() override { publish(now()); }

  // A server that is starting may say this of any resource, so the objects stay until they expire.
  void absent() override {
    if (!source_->has_loaded()) source_->state_.publish({.has_loaded = true});
  }

  // The same goes for a 403.
  void failed(const Error& /*error*/) override {}

 private:
  Object summary_of(const Object& object) {
    const Value summary = source_->options_.summarize(object).with(
        "metadata", Value::map({{"namespace", object.ns()}, {"name", object.name()}}));
    const Object* known = objects_.get(object.key());
    if (known != nullptr && known->value() == summary) return *known;
    // The Pods of one workload come side by side, and use the same objects.
    last_ = share_equal_parts(summary, last_, {});
    return Object(last_);
  }

  void publish(Instant heard) const {
    source_->state_.publish(
        {.objects = objects_, .has_loaded = true, .expiry = heard + max_staleness_});
  }

  const Source* source_;
  Duration max_staleness_;
  Snapshot objects_;
  std::vector<Object> listed_;
  Instant list_began_;
  Value last_;
};

Task<> Source::follow(Client client, Duration max_staleness) const {
  Sink sink(this, max_staleness);
  // The server sends a bookmark only once a minute. Each new watch is a sign of life too, so
  // watches are kept well shorter than the bound.
  const WatchOptions options{.longest_pause = 5s,
                             .outline = options_.fields.outline(),
                             .lifetime = std::min(WatchOptions().lifetime, max_staleness / 3)};
  co_await watch(std::move(client), {.resource = options_.resource}, &sink, options);
}

Snapshot Source::objects() const {
  const std::shared_ptr<const State> state = state_.latest();
  return now() < state->expiry ? state->objects : Snapshot(options_.indexes);
}

}  // namespace keelson::proxy::authorization
