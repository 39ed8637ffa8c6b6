#include "tests/simulation/users.h"

#include <algorithm>

namespace keelson::simulation {
namespace {

constexpr std::string_view kHold = "example.com/hold";

bool has_hold(const Object& object) {
  return std::ranges::count(object.metadata()["finalizers"].items(), Value(kHold)) > 0;
}

Object with_team(const Object& ns, Dice& dice) {
  if (dice.percent(20)) return ns.without({"metadata", "labels", "team"});
  return ns.with_label("team", dice.one_of({"red", "blue"}));
}

}  // namespace

void Users::open_namespaces(std::initializer_list<std::string_view> names) {
  namespaces_ = names;
  for (const std::string_view name : names) {
    if (name != *names.begin() && dice.percent(10)) continue;
    put(with_team(Object::make(resources::namespaces(), "", name), dice));
  }
}

void Users::edit_namespace() {
  const Key key("", any_namespace());
  const Object* ns = store.find(resources::namespaces(), key);
  if (ns != nullptr && dice.percent(25)) {
    remove(*ns);
  } else {
    put(with_team(ns != nullptr ? *ns : Object::make(resources::namespaces(), "", key.name()),
                  dice));
  }
}

std::optional<Object> Users::any(const Resource& resource) {
  const Objects& objects = store.all(resource);
  if (objects.empty()) return std::nullopt;
  auto chosen = objects.begin();
  for (std::size_t skipped = dice.below(objects.size()); skipped > 0; --skipped) ++chosen;
  const auto& [key, object] = *chosen;
  return object;
}

void Users::put(const Object& object) {
  const Result<Object> updated = store.update(Actor::user, object);
  if (!updated && updated.error().code() == 404) {
    static_cast<void>(store.create(Actor::user, object));
  }
}

void Users::put_status(const Object& object) {
  static_cast<void>(store.update(Actor::user, object, /*of_status=*/true));
}

void Users::remove(const Object& object) { static_cast<void>(store.remove(Actor::user, object)); }

void Users::toggle_hold(const Object& object) {
  const auto present = object.metadata()["finalizers"].items();
  std::vector<Value> finalizers(present.begin(), present.end());
  if (std::erase(finalizers, Value(kHold)) == 0) finalizers.emplace_back(kHold);
  put(object.with({"metadata", "finalizers"}, Value::array(std::move(finalizers))));
}

void Users::release_holds() {
  for (const Kind& kind : served_kinds()) {
    const Objects objects = store.all(kind.resource);
    for (const auto& [key, object] : objects) {
      if (has_hold(object)) toggle_hold(object);
    }
  }
}

}  // namespace keelson::simulation
