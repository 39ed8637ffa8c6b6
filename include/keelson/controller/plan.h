#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "keelson/api/object.h"
#include "keelson/base/result.h"
#include "keelson/base/time.h"

namespace keelson {

// One write. A plain value.
struct Write {
  enum class Verb : std::uint8_t { create, update, apply, remove };

  Verb verb;
  // What to create or apply, or, as it was read, what to update or remove.
  Object object;
  // Of an update: a JSON merge patch.
  Value patch;
  // "status", or empty.
  std::string subresource;

  // For people, with a Secret's values hidden.
  std::string describe() const;
};

// Something to report about an object, in the log and as a Kubernetes Event. A plain value.
struct Event {
  Object about;
  std::string reason;
  std::string message;
  bool is_warning = true;
};
// An earlier name of Event.
using Notice = Event;

// What a reconciler wants done. A plain value. Writes happen in order and stop at the first that
// fails (but see on_refusal), so any prefix must be safe. Nothing is deleted but by remove().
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
  // Writes only what differs between the two, so `current` may be a cache's projection. It does
  // nothing when they are equal, and fails if the object has changed since it was read.
  Plan& update(const Object& current, const Object& desired);
  // Server-side apply: the fields that this controller owns, whatever else the object has.
  Plan& apply(Object object);
  // Only if it is still the object, and the version, that was read.
  Plan& remove(const Object& current);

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

  // Told once, until a run for this key leaves it out. Keep Secret values out of the message.
  Plan& warn(const Object& about, std::string_view reason, std::string message);
  // Told once the writes have succeeded.
  Plan& note(const Object& about, std::string_view reason, std::string message);
  // Of two, the sooner wins.
  Plan& requeue_after(Duration delay);
  // What View::remembered() gives this key's later runs, once the writes have succeeded. It is lost
  // when the process ends or the key is forgotten, so use it only to save work or to be careful.
  Plan& remember(Value memory);
  // For writes that do not depend on one another.
  Plan& on_refusal(OnRefusal choice);

  const std::vector<Write>& writes() const { return writes_; }
  const std::vector<Event>& events() const { return events_; }
  // An earlier name of events().
  const std::vector<Event>& notices() const { return events_; }
  const std::vector<Value>& conditions() const { return conditions_; }
  std::optional<Duration> requeue_delay() const { return requeue_delay_; }
  const std::optional<Value>& memory() const { return memory_; }
  OnRefusal on_refusal() const { return on_refusal_; }
  // It asks for nothing, but perhaps to remember.
  bool empty() const;

 private:
  Plan& patch(const Object& current, Value patch, std::string_view subresource);

  std::vector<Write> writes_;
  std::vector<Event> events_;
  std::vector<Value> conditions_;
  std::optional<Duration> requeue_delay_;
  std::optional<Value> memory_;
  OnRefusal on_refusal_ = OnRefusal::stop;
};

}  // namespace keelson
