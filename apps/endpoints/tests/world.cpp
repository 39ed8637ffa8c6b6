#include "apps/endpoints/tests/world.h"

#include <gtest/gtest.h>

#include "keelson/base/text.h"

namespace keelson::endpoints::test {
namespace {

std::string describe_ports(const Value& ports) {
  std::string text;
  for (const Value& port : ports.items()) {
    text += fmt::format("{}:{} ", port["name"].as_string(), port["port"].as_integer());
  }
  return text + "|";
}

std::string describe_endpoint(const Value& endpoint) {
  const Value& conditions = endpoint["conditions"];
  const bool ready = conditions["ready"].as_bool();
  std::vector<std::string> remarks;
  if (!ready) remarks.emplace_back("unready");
  if (conditions["serving"].as_bool(ready) != ready) {
    remarks.emplace_back(ready ? "not-serving" : "serving");
  }
  if (conditions["terminating"].as_bool()) remarks.emplace_back("terminating");
  for (const Member& hints : endpoint["hints"].members()) {
    remarks.push_back(fmt::format("for-{}", hints.value[0]["name"].as_string()));
  }
  return fmt::format(" {}{}", endpoint["addresses"][0].as_string(),
                     remarks.empty() ? "" : "(" + join(remarks, ",") + ")");
}

}  // namespace

World::World(std::string controller, const std::vector<Object>& objects, std::int64_t slice_size)
    : controller_(Settings{.controllers = {std::move(controller)},
                           .endpoints_per_slice = slice_size,
                           .mirrored_per_subset = slice_size}
                      .make_controllers()
                      .value()
                      .at(0)) {
  put(node("a"));
  for (const Object& object : objects) put(object);
}

void World::put(const Object& object) {
  objects_.insert_or_assign({std::string(object.kind()), std::string(object.name())}, object);
}

void World::erase(std::string_view kind, std::string_view name) {
  EXPECT_EQ(objects_.erase({std::string(kind), std::string(name)}), 1U) << name;
}

std::vector<Object> World::all(std::string_view kind) const {
  std::vector<Object> found;
  for (const auto& [id, object] : objects_) {
    if (kind.empty() || id.first == kind) found.push_back(object);
  }
  return found;
}

Plan World::plan() const {
  // As beside another controller that needs every object, so that no selector hides any.
  std::vector<CacheOptions> caches = controller_.caches;
  for (CacheOptions& cache : caches) {
    if (cache.may_widen) cache.query = {.resource = cache.query.resource};
  }
  View view = View::of(all(""), caches);
  const Key key("shop", "web");
  const auto& reconciler = controller_.reconcile;
  if (const auto* by_key = std::get_if<KeyReconciler>(&reconciler)) {
    return (*by_key)(key, view).value();
  }
  const Object cached = view.get(resources::services(), key).value();
  return std::get<ObjectReconciler>(reconciler)(cached, view).value();
}

std::string World::carry_out(const Write& write) {
  Object object = write.object;
  if (write.verb == Write::Verb::remove) {
    erase(object.kind(), object.name());
    return fmt::format("delete {}", object.name());
  }
  if (object.name().empty()) {
    object = object.with({"metadata", "name"}, fmt::format("s{}", ++slices_created_));
  }
  const bool updates = write.verb == Write::Verb::update;
  put(updates ? Object(apply_merge_patch(object.value(), write.patch)) : object);
  return fmt::format("{} {}", updates ? "update" : "create", object.name());
}

std::string World::reconcile() {
  const Plan first = plan();
  std::vector<std::string> done;
  for (const Write& write : first.writes()) done.push_back(carry_out(write));
  std::vector<std::string> reasons;
  for (const Notice& notice : first.notices()) reasons.push_back(notice.reason);
  notices_ = join(reasons, ", ");
  std::vector<std::string> checks;
  for (const LiveRead& read : first.live_reads()) checks.push_back(read.describe());
  checks_ = join(checks, ", ");
  const Plan second = plan();
  for (const Write& write : second.writes()) ADD_FAILURE() << "not settled: " << write.describe();
  return join(done, ", ");
}

std::string describe_subsets(const Object& endpoints) {
  std::vector<std::string> subsets;
  for (const Value& subset : endpoints["subsets"].items()) {
    std::string text = describe_ports(subset["ports"]);
    for (const Value& address : subset["addresses"].items()) {
      text += fmt::format(" {}", address["ip"].as_string());
    }
    for (const Value& address : subset["notReadyAddresses"].items()) {
      text += fmt::format(" {}(unready)", address["ip"].as_string());
    }
    subsets.push_back(text);
  }
  return join(subsets, "; ");
}

std::string describe_slices(const World& world) {
  std::vector<std::string> slices;
  for (const Object& slice : world.all("EndpointSlice")) {
    std::string text =
        fmt::format("{} {}", slice["addressType"].as_string(), describe_ports(slice["ports"]));
    for (const Value& endpoint : slice["endpoints"].items()) text += describe_endpoint(endpoint);
    slices.push_back(text);
  }
  return join(slices, "; ");
}

}  // namespace keelson::endpoints::test
