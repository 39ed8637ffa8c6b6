#include "keelson/controller/plan.h"

#include <algorithm>

#include "keelson/value/patch.h"

namespace keelson {

namespace {

// Conditions belong to set_condition(), unless the caller brings its own.
Value with_status(const Object& current, const Value& status) {
  const Value& conditions = current.at({"status", "conditions"});
  const bool keeps_conditions = !conditions.is_null() && !status.contains("conditions");
  return current.value().with("status",
                              keeps_conditions ? status.with("conditions", conditions) : status);
}

void keep_sooner(std::optional<Duration>& delay, std::optional<Duration> other) {
  if (other) delay = std::min(*other, delay.value_or(*other));
}

void set_by_type(std::vector<Value>& conditions, const Value& condition) {
  std::erase_if(conditions, [&](const Value& old) { return old["type"] == condition["type"]; });
  conditions.push_back(condition);
}

}  // namespace

Plan& Plan::create(Object object) {
  return add({.verb = Write::Verb::create, .object = std::move(object)});
}

Plan& Plan::update(const Object& current, const Object& desired) {
  return edit(Write::Verb::update, current, desired.value(), {});
}

Plan& Plan::apply(Object object) {
  return add({.verb = Write::Verb::apply, .object = std::move(object)});
}

Plan& Plan::apply_status(Object object) {
  return add({.verb = Write::Verb::apply, .object = std::move(object), .subresource = "status"});
}

Plan& Plan::remove(const Object& current) { return remove(current, {}); }

Plan& Plan::remove(const Object& current, RemoveOptions options) {
  return add({.verb = Write::Verb::remove,
              .object = current,
              .precondition = options.precondition,
              .propagation = std::move(options.propagation),
              .grace_period = options.grace_period});
}

Plan& Plan::remove_all(Query query, RemoveOptions options) {
  const auto collection = std::make_shared<const Query>(std::move(query));
  return add({.verb = Write::Verb::remove_all,
              .object = Object::make(collection->resource, collection->ns, ""),
              .propagation = std::move(options.propagation),
              .grace_period = options.grace_period,
              .collection = collection});
}

Plan& Plan::replace(const Object& current, const Object& desired, std::string_view subresource) {
  return edit(Write::Verb::replace, current, desired.value(), subresource);
}

Plan& Plan::replace_status(const Object& current, const Value& status) {
  return edit(Write::Verb::replace, current, with_status(current, status), "status");
}

Plan& Plan::patch(const Object& current, Value patch, PatchOptions options) {
  return add({.verb = Write::Verb::update,
              .object = current,
              .patch = std::move(patch),
              .subresource = std::move(options.subresource),
              .patch_type = options.type,
              .precondition = options.precondition});
}

Plan& Plan::post(const Object& object, std::string_view subresource, Value body) {
  return add({.verb = Write::Verb::post,
              .object = object,
              .patch = std::move(body),
              .subresource = std::string(subresource)});
}

Plan& Plan::put(const Object& object, std::string_view subresource, Value body) {
  return add({.verb = Write::Verb::put,
              .object = object,
              .patch = std::move(body),
              .subresource = std::string(subresource)});
}

Plan& Plan::with_events(WriteEvents events) {
  if (last_write_)
    writes_[*last_write_].events = std::make_shared<const WriteEvents>(std::move(events));
  return *this;
}

Plan& Plan::require_absent(const Resource& resource, const Key& key, std::string_view uid) {
  Object object = Object::make(resource, key.ns(), key.name());
  if (!uid.empty()) object = object.with({"metadata", "uid"}, uid);
  live_reads_.push_back(
      {.expect = LiveRead::Expect::absent, .object = std::move(object), .resource = resource});
  return *this;
}

Plan& Plan::require_present(const Object& object) {
  live_reads_.push_back({.expect = LiveRead::Expect::present, .object = object});
  return *this;
}

Plan& Plan::require_unchanged(const Object& object) {
  live_reads_.push_back({.expect = LiveRead::Expect::unchanged, .object = object});
  return *this;
}

Plan& Plan::require_as_read(const Resource& resource, const Key& key,
                            const std::optional<Object>& read) {
  return read ? require_unchanged(*read) : require_absent(resource, key);
}

Plan& Plan::require_none(const Resource& resource, const Key& key, std::string what,
                         Pure<bool(const Object&)> matches) {
  live_reads_.push_back({.expect = LiveRead::Expect::none,
                         .object = Object::make(resource, key.ns(), key.name()),
                         .resource = resource,
                         .what = std::move(what),
                         .matches = std::move(matches)});
  return *this;
}

Plan& Plan::require_none_listed(const Resource& resource, std::string_view ns, std::string what,
                                Pure<bool(const Object&)> matches) {
  require_none(resource, Key(ns, ""), std::move(what), std::move(matches));
  live_reads_.back().expect = LiveRead::Expect::none_listed;
  return *this;
}

Plan& Plan::require_served(std::shared_ptr<const ApiResources> served) {
  live_reads_.push_back(
      {.expect = LiveRead::Expect::served, .object = Object(Value()), .served = std::move(served)});
  return *this;
}

Plan& Plan::in_parallel(const Plan& other) {
  ++groups_;
  for (Write write : other.writes_) {
    write.group = groups_;
    add(std::move(write));
  }
  add_all_but_writes(other);
  return *this;
}

Plan& Plan::finally(const Plan& other) {
  for (Write write : other.writes_) {
    if (write.group != 0) write.group += groups_;
    write.is_final = true;
    add(std::move(write));
  }
  groups_ += other.groups_;
  keep_sooner(final_requeue_delay_, other.requeue_delay_);
  add_all_but_writes(other);
  for (const Value& condition : other.conditions_) set_by_type(final_conditions_, condition);
  return *this;
}

Plan& Plan::update_status(const Object& current, const Value& status) {
  return edit(Write::Verb::update, current, with_status(current, status), "status");
}

Plan& Plan::add_finalizer(const Object& current, std::string_view finalizer) {
  const Value& finalizers = current.metadata()["finalizers"];
  if (std::ranges::count(finalizers.items(), Value(finalizer)) > 0) return *this;
  return update(current, current.with({"metadata", "finalizers"}, finalizers.appended(finalizer)));
}

Plan& Plan::remove_finalizer(const Object& current, std::string_view finalizer) {
  const auto finalizers = current.metadata()["finalizers"].items();
  std::vector<Value> kept(finalizers.begin(), finalizers.end());
  if (std::erase(kept, Value(finalizer)) == 0) return *this;
  return update(current, current.with({"metadata", "finalizers"}, Value::array(std::move(kept))));
}

Plan& Plan::set_condition(std::string_view type, bool holds, std::string_view reason,
                          std::string_view message) {
  set_by_type(conditions_, Value::map({{"type", type},
                                       {"status", holds ? "True" : "False"},
                                       {"reason", reason},
                                       {"message", message}}));
  return *this;
}

Plan& Plan::warn(const Object& about, std::string_view reason, std::string message) {
  events_.push_back({.about = about, .reason = std::string(reason), .message = std::move(message)});
  return *this;
}

Plan& Plan::record(Event event) {
  events_.push_back(std::move(event));
  return *this;
}

Plan& Plan::note(const Object& about, std::string_view reason, std::string message) {
  warn(about, reason, std::move(message));
  events_.back().is_warning = false;
  return *this;
}

Plan& Plan::requeue_after(Duration delay) {
  keep_sooner(requeue_delay_, delay);
  return *this;
}

bool Plan::is_refusal(const Error& error) {
  const int code = error.code();
  return code == 400 || code == 403 || code == 404 || code == 413 || code == 422;
}

Plan& Plan::on_refusal(OnRefusal choice) {
  on_refusal_ = choice;
  return *this;
}

Plan& Plan::waiting_for(std::string what) {
  waits_.push_back(std::move(what));
  return *this;
}

Plan& Plan::remember(Value memory) {
  memory_ = std::move(memory);
  return *this;
}

bool Plan::empty() const {
  return writes_.empty() && events_.empty() && conditions_.empty() && !requeue_delay_;
}

Plan& Plan::edit(Write::Verb verb, const Object& current, const Value& desired,
                 std::string_view subresource) {
  Value patch = diff_merge_patch(current.value(), desired);
  last_write_.reset();
  if (patch.size() == 0) return *this;
  return add({.verb = verb,
              .object = current,
              .patch = std::move(patch),
              .subresource = std::string(subresource)});
}

// The writes of finally() stay at the end.
Plan& Plan::add(Write write) {
  auto at = writes_.end();
  while (!write.is_final && at != writes_.begin() && std::prev(at)->is_final) --at;
  last_write_ = at - writes_.begin();
  writes_.insert(at, std::move(write));
  return *this;
}

void Plan::add_all_but_writes(const Plan& other) {
  live_reads_.insert(live_reads_.end(), other.live_reads_.begin(), other.live_reads_.end());
  events_.insert(events_.end(), other.events_.begin(), other.events_.end());
  waits_.insert(waits_.end(), other.waits_.begin(), other.waits_.end());
  for (const Value& condition : other.conditions_) set_by_type(conditions_, condition);
  for (const Value& condition : other.final_conditions_) set_by_type(final_conditions_, condition);
  keep_sooner(requeue_delay_, other.requeue_delay_);
  keep_sooner(final_requeue_delay_, other.final_requeue_delay_);
  if (other.memory_) memory_ = other.memory_;
  if (other.on_refusal_ != OnRefusal::stop) on_refusal_ = other.on_refusal_;
}

}  // namespace keelson
