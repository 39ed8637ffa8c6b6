#include "apps/replicate/reconcile.h"

#include <algorithm>

#include "keelson/base/text.h"

#include "apps/replicate/annotations.h"
#include "apps/replicate/intent.h"
#include "apps/replicate/memory.h"
#include "apps/replicate/replica.h"
#include "apps/replicate/sources.h"

namespace keelson::replicate {
namespace {

// kubernetes-replicator fails to push ServiceAccount token Secrets, so an annotation left from its
// time must not start to spread one. A token is pushed only when the source names its keys.
bool withholds_token(const Object& whole, const Object& cached) {
  return is_token(whole) && intent_of(cached).keys.empty();
}

// Whether the replica already has the token, which kubernetes-replicator does push into a Secret
// that exists.
bool follows_token(const Object& replica) {
  const auto keys = split(replica.annotations()[annotation::kReplicatedKeys].as_string(), ',');
  return std::ranges::count(keys, "token") > 0;
}

// One run for one key.
class Reconciliation {
 public:
  Reconciliation(Key key, Memory memory, const View& view, const Settings& settings)
      : key_(std::move(key)), memory_(std::move(memory)), view_(view), settings_(settings) {}

  Result<Plan> make() && {
    const auto ns = view_.get(resources::namespaces(), "", key_.ns());
    const auto target = view_.get(settings_.resource, key_);
    if (!ns || ns->is_deleting() || (target && target->is_deleting())) return Plan();
    KEELSON_CHECK(target ? decide(*target, *ns) : create_if_pushed());
    plan_.remember(memory_.to_value());
    return std::move(plan_);
  }

 private:
  Result<> create_if_pushed() {
    const auto sources = pushers(key_, std::nullopt, view_, settings_);
    if (sources.empty()) return {};
    KEELSON_TRY(const Object source, view_.whole(sources.front()));
    const Intent& intent = intent_of(sources.front());
    if (withholds_token(source, sources.front())) return wait_for_token_keys();
    Plan writes;
    create_replica(writes, key_, Delivery::of(source, intent, Mode::push), settings_, view_.time());
    pace(std::move(writes), source, Object::make(settings_.resource, key_.ns(), key_.name()));
    return {};
  }

  // The warning is the source's, so that there is one and not one for each namespace.
  Result<> wait_for_token_keys() {
    plan_.waiting_for(
        fmt::format("{} on the source, which is a service account's token", annotation::kKeys));
    return {};
  }

  Result<> decide(const Object& target, const Object& ns) {
    const auto link = link_of(target);
    KEELSON_CHECK(intent_of(target).pulls ? pull(target, link, ns) : receive(target, link, ns));
    return warn_of_annotations(target);
  }

  // Which source the target is a replica of: by its record, or by an adoption that needed no write.
  std::optional<Record> link_of(const Object& target) const {
    const Traits& traits = traits_of(target);
    if (!traits.peer_version || memory_.adopted_uid != target.uid()) return traits.record;
    return Record{.source = memory_.adopted_from,
                  .origin = memory_.was_pulled ? Origin::pulled : Origin::adopted,
                  .cleanup = memory_.cleanup};
  }

  // A replica that was restored from a backup is not deleted until its source has been seen. It may
  // be the only copy in this cluster, and its source is often restored after it.
  bool is_unproven(const Object& target) const {
    return traits_of(target).is_restored && memory_.adopted_uid != target.uid();
  }

  // Tells what is wrong with the object's own annotations.
  Result<> warn_of_annotations(const Object& object) {
    if (const std::string& miss = traits_of(object).near_miss; !miss.empty()) {
      plan_.warn(object, "MisspeltAnnotation", miss);
    }
    const Intent& intent = intent_of(object);
    if (!intent.problem.empty()) {
      plan_.warn(
          object, "BadAnnotation",
          intent.problem +
              (intent.is_frozen ? "; nothing is copied or removed" : "; no replica is removed") +
              " until it is mended");
      return {};
    }
    if (const auto refusal = push_refusal(object, settings_); intent.pushes && !refusal.empty()) {
      plan_.warn(object, "PushRefused", fmt::format("is not pushed: {}", refusal));
      return {};
    }
    if (!intent.pushes && intent.keys.empty()) return {};
    KEELSON_TRY(const Object whole, view_.whole(object));
    warn_of_missing_keys(object, annotation::kKeys, intent.keys, content_held(whole));
    if (withholds_token(whole, object)) {
      plan_.warn(
          object, "PushRefused",
          fmt::format("a service account's token is pushed only with {}, as an Opaque Secret",
                      annotation::kKeys));
    }
    return {};
  }

  Result<> pull(const Object& target, const std::optional<Record>& link, const Object& ns) {
    const auto& from = intent_of(target).from;
    if (!from) return {};
    const auto source = view_.get(settings_.resource, *from);
    if (!source) {
      // Content is withdrawn only if it came from this very source. Otherwise the name may just be
      // mistyped.
      if (link && link->source == *from && link->cleanup && !is_unproven(target)) {
        KEELSON_CHECK(memory_.was_refused ? release(target) : withdraw(target, *link, Mode::pull));
      }
      plan_.warn(target, "SourceMissing", fmt::format("{} does not exist", quote(from->text())));
      return {};
    }
    const std::string refusal = pull_refusal(*source, key_, ns, settings_);
    memory_.was_refused = !refusal.empty();
    if (memory_.was_refused) {
      plan_.warn(target, "PullRefused",
                 fmt::format("may not copy from {}: {}", from->text(), refusal));
      return {};
    }
    KEELSON_CHECK(follow(target, link, *source, Mode::pull));
    warn_of_rivals(target, *from, pushers(key_, from, view_, settings_));
    return {};
  }

  Result<> receive(const Object& target, const std::optional<Record>& link, const Object& ns) {
    if (link && link->origin == Origin::pulled) {
      // If replicate-from is there but does not parse, the link stays: the user did not remove it.
      return intent_of(target).problem.empty() ? release(target) : Result<>();
    }
    const auto incumbent = link ? std::optional(link->source) : std::nullopt;
    const auto sources = pushers(key_, incumbent, view_, settings_);
    const auto former = link ? view_.get(settings_.resource, link->source) : std::nullopt;
    if (former) memory_.note_cleanup(former->key(), intent_of(*former).cleanup);
    if (link && (sources.empty() || sources.front().key() != link->source)) {
      if (former && is_held(target, *former, ns)) return {};
      if (!link->cleanup && sources.empty()) return {};
      // The source may have turned cleanup off just before it was deleted, too late for the
      // replica's record to be updated, so the memory is asked too.
      if (!link->cleanup || memory_.has_opted_out(link->source)) return release(target);
      if (sources.empty()) return end_link(target, *link);
    }
    if (sources.empty()) {
      warn_if_orphan(target);
      return {};
    }
    const Object& source = sources.front();
    if (intent_of(target).is_source() && !link && !traits_of(target).peer_version) {
      plan_.warn(target, "Conflict",
                 fmt::format("is a source itself, so {} does not push to it", source.key().text()));
      return {};
    }
    is_disputed_ = traits_of(target).peer_version && sources.size() > 1;
    KEELSON_CHECK(follow(target, link, source, Mode::push));
    warn_of_rivals(target, source.key(), sources);
    return {};
  }

  // Whether to leave a replica alone although its source no longer pushes to it. Only a deliberate
  // change to the source removes a replica; a malformed annotation or a flag of keelson's does not.
  bool is_held(const Object& target, const Object& source, const Object& ns) {
    if (!intent_of(source).problem.empty()) return true;
    if (!asks_to_push(source, ns, key_.name())) return false;
    if (push_refusal(source, settings_).empty()) {
      plan_.warn(target, "Excluded",
                 fmt::format("no longer follows {}: --exclude-namespaces matches its namespace",
                             source.key().text()));
    }
    return true;
  }

  Result<> end_link(const Object& target, const Record& link) {
    const Intent& intent = intent_of(target);
    if (!intent.problem.empty()) return {};
    if (is_unproven(target)) {
      plan_.warn(target, "Orphaned",
                 fmt::format("was restored or copied here as a replica of {}, which does not push "
                             "to it: delete it if nothing needs it",
                             quote(link.source.text())));
      return {};
    }
    return intent.is_source() ? release(target) : withdraw(target, link, Mode::push);
  }

  Result<> follow(const Object& target, const std::optional<Record>& link, const Object& source,
                  Mode mode) {
    if (descends_from(source, key_, view_, settings_)) {
      plan_.warn(target, "Cycle",
                 fmt::format("is left as it is: {} gets its own content from this object",
                             source.key().text()));
      return {};
    }
    // Comparing needs both whole objects, which may cost two requests, so it is skipped while
    // neither has changed.
    std::string versions =
        fmt::format("{} {}", target.resource_version(), source.resource_version());
    if (versions == memory_.settled_versions && !is_disputed_) return {};
    KEELSON_CHECK(compare(target, link, source, mode));
    if (plan_.empty()) memory_.settled_versions = std::move(versions);
    return {};
  }

  Result<> compare(const Object& target, const std::optional<Record>& link, const Object& source,
                   Mode mode) {
    const auto whole_source = view_.whole(source);
    KEELSON_TRY(const Object whole, view_.whole(target));
    KEELSON_CHECK(whole_source);
    if (mode == Mode::push && is_token(whole)) {
      plan_.warn(target, "Conflict",
                 fmt::format("is a service account's token, so {} does not push to it",
                             source.key().text()));
      return {};
    }
    const bool is_replica = link || traits_of(target).peer_version;
    if (mode == Mode::push && withholds_token(*whole_source, source) &&
        !(is_replica && follows_token(whole))) {
      return wait_for_token_keys();
    }

    Delivery delivery = Delivery::of(*whole_source, intent_of(source), mode);
    const Value offered = delivery.content;
    const KeySelection& asked = intent_of(target).from_keys;
    if (mode == Mode::pull) delivery.content = asked.apply(offered);
    Existing existing{.object = whole, .record = link, .is_source = intent_of(target).is_source()};
    if (traits_of(target).peer_version) {
      existing.record = record_from_marks(whole, source.key(), mode);
    }
    if (traits_of(target).peer_version || traits_of(target).is_restored) {
      memory_.adopted_uid = target.uid();
      memory_.adopted_from = source.key();
      memory_.was_pulled = mode == Mode::pull;
      memory_.note_cleanup(source.key(), delivery.cleanup);
    }
    existing.needs_record = is_disputed_;
    Plan writes;
    update_replica(writes, existing, delivery, settings_, view_.time());
    // What a new source's first write takes away came from the former one. A pulling target names
    // its source itself, so the version on the write guards that.
    const bool takes_away = !writes.live_reads().empty();
    if (takes_away && mode == Mode::push && link && link->source != source.key()) {
      require_link_ended(writes, link->source);
    }
    pace(std::move(writes), source, target);
    if (mode == Mode::pull) warn_of_missing_keys(target, annotation::kFromKeys, asked, offered);
    return {};
  }

  // Starts the plan with `writes`, unless another program has undone them too often lately.
  void pace(Plan writes, const Object& source, const Object& target) {
    if (!writes.writes().empty()) {
      const Duration pause = memory_.pause_before_write(source.resource_version(), view_.time());
      if (pause > Duration()) {
        plan_.requeue_after(pause).warn(
            target, "Contested",
            fmt::format("something else keeps changing or deleting this replica of {}, so repairs "
                        "slow down",
                        source.key().text()));
        return;
      }
      memory_.count_write(source.resource_version(), view_.time());
    }
    plan_ = std::move(writes);
    warn_if_refused(source, target);
  }

  // It goes on the source, since a copy that was refused may not exist to have an Event.
  void warn_if_refused(const Object& source, const Object& target) {
    const std::optional<Failure> failure = view_.last_failure();
    if (!failure || !failure->verb || plan_.writes().empty()) return;
    const Error& error = failure->error;
    if (!Plan::is_refusal(error) || error.code() == 404 || error.reason() == "NamespaceTerminating")
      return;
    plan_.record(
        {.about = source,
         .reason = "CopyRefused",
         .message = fmt::format("the copy {} was refused: {}", key_.text(), error.message()),
         .related = target});
  }

  Result<> withdraw(const Object& target, const Record& link, Mode mode) {
    KEELSON_TRY(const Object whole, view_.whole(target));
    Record record = traits_of(target).record ? link : record_from_marks(whole, link.source, mode);
    if (mode == Mode::pull) record.origin = Origin::pulled;
    withdraw_replica(plan_, whole, record);
    require_link_ended(plan_, link.source);
    return {};
  }

  // The caches may be behind, so the API server must confirm why `former` feeds this target no
  // more: it is gone, its annotations have changed, or the Namespace's labels have.
  void require_link_ended(Plan& plan, const Key& former) const {
    const auto source = view_.get(settings_.resource, former);
    plan.require_as_read(settings_.resource, former, source);
    const auto ns = view_.get(resources::namespaces(), "", key_.ns());
    if (source && ns && lacks_only_labels(*source, *ns, key_.name())) {
      plan.require_unchanged(*ns);
    }
  }

  // The target stops being a replica, and keeps all of its content.
  Result<> release(const Object& target) {
    KEELSON_TRY(const Object whole, view_.whole(target));
    plan_.update(whole, without_bookkeeping(whole));
    return {};
  }

  void warn_if_orphan(const Object& target) {
    const Traits& traits = traits_of(target);
    if (!traits.peer_version || traits.intent) return;
    if (has_faulty_source(key_.name(), view_, settings_)) return;
    plan_.warn(target, "Orphaned",
               "was written by kubernetes-replicator, but no source pushes to it: delete it if "
               "nothing needs it");
  }

  void warn_of_rivals(const Object& target, const Key& winner, const std::vector<Object>& sources) {
    for (const Object& rival : sources) {
      // A source that is itself a replica of the winner pushes the same content, so it is no
      // conflict.
      if (descends_from(rival, winner, view_, settings_)) continue;
      plan_.record({.about = target,
                    .reason = "Conflict",
                    .message = fmt::format("follows {}, so {} does not push to it", winner.text(),
                                           rival.key().text()),
                    .related = rival});
      return;
    }
  }

  void warn_of_missing_keys(const Object& object, std::string_view name, const KeySelection& keys,
                            const Value& content) {
    const Names missing = keys.missing_from(content);
    if (missing.empty()) return;
    plan_.warn(object, "KeyMissing",
               fmt::format("{}: the source has no {}", name, quote(join(missing, ", "))));
  }

  Key key_;
  Memory memory_;
  const View& view_;
  const Settings& settings_;
  // Several sources push to the target. kubernetes-replicator's annotations do not say which one it
  // follows, so a restart might choose another.
  bool is_disputed_ = false;
  Plan plan_;
};

}  // namespace

Result<Plan> reconcile(const Key& key, const Value& remembered, const View& view,
                       const Settings& settings) {
  return Reconciliation(key, Memory::from_value(remembered), view, settings).make();
}

}  // namespace keelson::replicate
