#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "keelson/api/object.h"
#include "keelson/base/result.h"
#include "keelson/base/time.h"
#include "keelson/controller/write.h"

namespace keelson {

// Something to report about an object, in the log and as a Kubernetes Event. A plain value.
struct Event {
  Object about;
  std::string reason;
  std::string message;
  bool is_warning = true;
  // What was done or tried, such as "Resource Blocked".
  std::string action = {};
  // A second object that the Event concerns, if there is one.
  std::optional<Object> related = {};
  // The component that reports it, in place of the program's name.
  std::string source = {};
};
// An earlier name of Event.
using Notice = Event;

// What a reconciler wants done. A plain value.
//
// First the live reads are made. Then the writes happen in order, and stop at the first that fails,
// so any prefix must be safe. in_parallel(), finally() and on_refusal() change that. Nothing is
// deleted but by remove(), remove_all() and an eviction.
//
//   Plan creations;
//   for (int i = 0; i < missing; ++i) creations.create(pod);
//   return Plan().in_parallel(creations).finally(Plan().replace_status(set, status));
class Plan {
 public:
  // What follows a write that the server refuses for what it is (400, 403, 404, 413 or 422).
  enum class OnRefusal : std::uint8_t {
    stop,
    // The other writes are made, and then the run fails.
    go_on,
    // As go_on, but once another write has been made it is only logged: for writes that must not
    // be made twice.
    go_on_once,
  };
  static bool is_refusal(const Error& error);

  Plan& create(Object object);
  // Patches what differs between the two. It does nothing when they are equal, and fails if the
  // object has changed since it was read.
  //
  // `current` may be a cache's projection. If the edit changes a list that the cache keeps only a
  // part of, the whole object is fetched and the edit is made on that, so that other programs'
  // items stay. The write is refused if the list's items have no key by which to merge them.
  Plan& update(const Object& current, const Object& desired);
  // Server-side apply: the fields that this controller owns, whatever else the object has.
  Plan& apply(Object object);
  // The same for the status subresource.
  Plan& apply_status(Object object);
  // Deletes it, but only if it is still the object, and the version, that was read.
  Plan& remove(const Object& current);
  Plan& remove(const Object& current, RemoveOptions options);
  // Deletes every object that matches, in one request. No precondition can guard that.
  Plan& remove_all(Query query, RemoveOptions options = {});

  // As update(), but sends the whole object with the verb "update", which is all that many stock
  // roles grant. Fields that a cache left out, or that keelson does not know, are kept. The
  // subresource must be one that takes the object itself, such as "approval" or "finalize".
  Plan& replace(const Object& current, const Object& desired, std::string_view subresource = {});
  Plan& replace_status(const Object& current, const Value& status);
  // Sends the patch exactly as given. A list in a merge patch replaces the whole list.
  Plan& patch(const Object& current, Value patch, PatchOptions options);
  // For subresources that take a kind of their own: post() for "eviction", "binding" and "token",
  // and put() for "scale". Only what the body says guards these.
  Plan& post(const Object& object, std::string_view subresource, Value body);
  Plan& put(const Object& object, std::string_view subresource, Value body);
  // Gives the last write Events of its own, in place of the controller's `failure_reason`.
  Plan& with_events(WriteEvents events);

  // These ask the API server before the first write, since a cache may be behind. If an answer
  // differs, every write and condition is skipped, those of finally() too, and the key runs again.
  // A plan without writes asks nothing.
  //
  // Requires that no object has this key, or with `uid`, that it is not that object. With a `uid`
  // and no name, the whole namespace is searched.
  Plan& require_absent(const Resource& resource, const Key& key, std::string_view uid = {});
  // Requires that it still exists, and is not being deleted.
  Plan& require_present(const Object& object);
  // Requires that it is still at the version that was read.
  Plan& require_unchanged(const Object& object);
  // Requires that what View::get() gave still holds: the object is unchanged, or absent.
  Plan& require_as_read(const Resource& resource, const Key& key,
                        const std::optional<Object>& read);
  // Requires that no object with this key `matches`, or without that function, that there is none.
  // With no name, the metadata of the whole namespace is searched, and with no namespace either,
  // that of all. `what` ends the sentence "check that no Pod in shop ...".
  Plan& require_none(const Resource& resource, const Key& key, std::string what,
                     Pure<bool(const Object&)> matches = {});
  // The same for a whole namespace, or for all, where `matches` needs more than metadata. It is
  // given each object with the `fields` that the resource's cache keeps.
  Plan& require_none_listed(const Resource& resource, std::string_view ns, std::string what,
                            Pure<bool(const Object&)> matches);
  // Requires that discovery still gives this, as read from Runtime::discovery().
  Plan& require_served(std::shared_ptr<const ApiResources> served);

  // These two add all that another plan asks for. Its on_refusal() then holds for this whole plan.
  //
  // Its writes are made in parallel with a slow start: 1, 2, then 4 at once. No batch follows one
  // with a failure, as under a full quota, unless that was a refusal to change an existing object.
  Plan& in_parallel(const Plan& other);
  // Its writes are made, and its conditions set, after the others and whatever became of those. The
  // run still fails, and the next learns why from View::last_failure(). Its requeue_after() holds
  // even then, however long the backoff has grown.
  Plan& finally(const Plan& other);

  // As update(), for the status subresource. Conditions stay unless `status` has its own.
  Plan& update_status(const Object& current, const Value& status);
  Plan& add_finalizer(const Object& current, std::string_view finalizer);
  Plan& remove_finalizer(const Object& current, std::string_view finalizer);

  // These set a condition, with observedGeneration, on the object being reconciled, once the
  // writes have succeeded.
  Plan& set_condition(std::string_view type, bool holds, std::string_view reason,
                      std::string_view message = {});
  Plan& ready() { return set_condition("Ready", true, "Reconciled"); }
  Plan& not_ready(std::string_view reason, std::string_view message = {}) {
    return set_condition("Ready", false, reason, message);
  }

  // A Warning Event. It is recorded once, and again only after a run for this key has left it out.
  // Keep Secret values out of the message.
  Plan& warn(const Object& about, std::string_view reason, std::string message);
  // A Normal Event, which is recorded once the writes have succeeded.
  Plan& note(const Object& about, std::string_view reason, std::string message);
  // Either of those two, for an Event that has further fields.
  Plan& record(Event event);
  // Runs the key again after `delay`. If this is called twice, the shorter delay wins.
  Plan& requeue_after(Duration delay);
  // What View::remembered() gives this key's later runs, once the writes have succeeded. It is lost
  // when the process ends, the key is forgotten or the cluster is restored from a backup, so use it
  // only to save work or to be careful.
  Plan& remember(Value memory);
  // For writes that do not depend on one another.
  Plan& on_refusal(OnRefusal choice);
  // Tells people what must happen before the reconciler goes on. `what` ends the sentence "It waits
  // for ...", as "Pod web-0 to be ready" does. Nothing is written, and nothing is woken by it.
  Plan& waiting_for(std::string what);

  const std::vector<Write>& writes() const { return writes_; }
  const std::vector<LiveRead>& live_reads() const { return live_reads_; }
  const std::vector<Event>& events() const { return events_; }
  // An earlier name of events().
  const std::vector<Event>& notices() const { return events_; }
  const std::vector<Value>& conditions() const { return conditions_; }
  // Those of the conditions that came from finally().
  const std::vector<Value>& final_conditions() const { return final_conditions_; }
  std::optional<Duration> requeue_delay() const { return requeue_delay_; }
  // The soonest of the delays that came from finally().
  std::optional<Duration> final_requeue_delay() const { return final_requeue_delay_; }
  const std::optional<Value>& memory() const { return memory_; }
  OnRefusal on_refusal() const { return on_refusal_; }
  const std::vector<std::string>& waits() const { return waits_; }
  // Whether it has no write, Event, condition or requeue. It may still ask to remember a value, or
  // say what it waits for.
  bool empty() const;

 private:
  Plan& edit(Write::Verb verb, const Object& current, const Value& desired,
             std::string_view subresource);
  Plan& add(Write write);
  void add_all_but_writes(const Plan& other);

  std::vector<Write> writes_;
  std::vector<LiveRead> live_reads_;
  std::vector<Event> events_;
  std::vector<Value> conditions_;
  std::vector<Value> final_conditions_;
  std::optional<Duration> requeue_delay_;
  std::optional<Duration> final_requeue_delay_;
  std::optional<Value> memory_;
  std::vector<std::string> waits_;
  // Nothing when the last edit changed nothing, and so made no write.
  std::optional<std::size_t> last_write_;
  std::uint32_t groups_ = 0;
  OnRefusal on_refusal_ = OnRefusal::stop;
};

}  // namespace keelson
