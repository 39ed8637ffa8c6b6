#include "keelson/controller/plan.h"

#include <algorithm>

#include "keelson/value/patch.h"

namespace keelson {

Plan& Plan::create(Object object) {
  writes_.push_back({.verb = Write::Verb::create, .object = std::move(object)});
  return *this;
}

Plan& Plan::update(const Object& current, const Object& desired) {
  return patch(current, diff_merge_patch(current.value(), desired.value()), {});
}

Plan& Plan::apply(Object object) {
  writes_.push_back({.verb = Write::Verb::apply, .object = std::move(object)});
  return *this;
}

Plan& Plan::remove(const Object& current) {
  writes_.push_back({.verb = Write::Verb::remove, .object = current});
  return *this;
}

Plan& Plan::update_status(const Object& current, const Value& status) {
  // Conditions belong to set_condition(), unless the caller brings its own.
  const Value& conditions = current.at({"status", "conditions"});
  const bool keeps_conditions = !conditions.is_null() && !status.contains("conditions");
  const Value desired = current.value().with(
      "status", keeps_conditions ? status.with("conditions", conditions) : status);
  return patch(current, diff_merge_patch(current.value(), desired), "status");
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
  std::erase_if(conditions_, [&](const Value& set) { return set["type"].as_string() == type; });
  conditions_.push_back(Value::map({{"type", type},
                                    {"status", holds ? "True" : "False"},
                                    {"reason", reason},
                                    {"message", message}}));
  return *this;
}

Plan& Plan::warn(const Object& about, std::string_view reason, std::string message) {
  events_.push_back({.about = about, .reason = std::string(reason), .message = std::move(message)});
  return *this;
}

Plan& Plan::note(const Object& about, std::string_view reason, std::string message) {
  warn(about, reason, std::move(message));
  events_.back().is_warning = false;
  return *this;
}

Plan& Plan::requeue_after(Duration delay) {
  requeue_delay_ = std::min(delay, requeue_delay_.value_or(delay));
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

Plan& Plan::remember(Value memory) {
  memory_ = std::move(memory);
  return *this;
}

bool Plan::empty() const {
  return writes_.empty() && events_.empty() && conditions_.empty() && !requeue_delay_;
}

Plan& Plan::patch(const Object& current, Value patch, std::string_view subresource) {
  if (patch.size() == 0) return *this;
  writes_.push_back({.verb = Write::Verb::update,
                     .object = current,
                     .patch = std::move(patch),
                     .subresource = std::string(subresource)});
  return *this;
}

}  // namespace keelson
