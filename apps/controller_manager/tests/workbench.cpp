#include "apps/controller_manager/tests/workbench.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "keelson/base/text.h"

namespace keelson::controller_manager::test {
namespace {

auto is_named(std::string_view kind, std::string_view name) {
  return [=](const Object& object) { return object.kind() == kind && object.name() == name; };
}

}  // namespace

Workbench::Workbench(Controller controller, const Object& workload)
    : controller_(std::move(controller)), kind_(workload.kind()), name_(workload.name()) {
  put(workload);
}

std::string Workbench::run() {
  View view =
      View::of(objects_, controller_.caches, memory_, {.time = now, .last_failure = last_failure});
  plan = std::get<ObjectReconciler>(controller_.reconcile)(subject(), view).value();
  std::vector<std::string> steps;
  for (const LiveRead& read : plan.live_reads())
    steps.push_back(fmt::format("read {}", read.object.name()));
  for (const Write& write : plan.writes()) {
    if (!last_failure || write.is_final) steps.push_back(carry_out(write));
  }
  if (!last_failure) memory_ = plan.memory().value_or(memory_);
  return join(steps, ", ");
}

std::string Workbench::settle() {
  std::vector<std::string> steps;
  for (int runs = 0; runs < 20; ++runs) {
    const std::string made = run();
    if (made.empty()) return join(steps, ", ");
    for (const std::string_view step : split(made, ',')) {
      if (trim(step) != "status") steps.emplace_back(trim(step));
    }
  }
  ADD_FAILURE() << "it keeps writing: " << run();
  return {};
}

std::string Workbench::carry_out(const Write& write) {
  Object object = write.object;
  std::string_view verb = "edit";
  if (write.verb == Write::Verb::create) {
    verb = "create";
    if (object.name().empty()) {
      const std::string_view prefix = object.metadata()["generateName"].as_string();
      object = object.with({"metadata", "name"}, fmt::format("{}{}", prefix, ++generated_));
    }
    EXPECT_TRUE(std::ranges::none_of(objects_, is_named(object.kind(), object.name())))
        << object.name();
    put(object);
  } else if (write.verb == Write::Verb::remove) {
    verb = "delete";
    erase(object.kind(), object.name());
  } else {
    put(Object(apply_merge_patch(get(object.kind(), object.name()).value(), write.patch)));
    if (write.subresource == "status") return "status";
  }
  // The name of these has a hash.
  const bool is_hashed = object.kind() == "ReplicaSet" || object.kind() == "ControllerRevision";
  const Value& spec = (object.kind() == "ReplicaSet" ? object.value() : object["data"])["spec"];
  return fmt::format(
      "{} {} {}", verb, object.kind(),
      is_hashed ? spec["template"]["spec"]["containers"][0]["image"].as_string() : object.name());
}

void Workbench::put(Object object) {
  const auto present = std::ranges::find_if(objects_, is_named(object.kind(), object.name()));
  if (present != objects_.end()) {
    const std::int64_t generation = present->metadata()["generation"].as_integer();
    *present = object.with({"metadata", "generation"},
                           generation + ((*present)["spec"] != object["spec"] ? 1 : 0));
    return;
  }
  if (object.kind() == "Pod" && object["status"].is_null())
    object = object.with({"status", "phase"}, "Pending");
  objects_.push_back(object.with({"metadata", "uid"}, fmt::format("uid-{}", ++uids_))
                         .with({"metadata", "generation"}, 1)
                         .with({"metadata", "creationTimestamp"}, format_timestamp(now)));
}

void Workbench::edit(std::string_view kind, std::string_view name, std::string_view patch) {
  put(patched(get(kind, name), patch));
}

void Workbench::set_image(std::string_view image) {
  now += 1s;
  edit(fmt::format("{{spec: {{template: {{spec: {{containers: [{{image: {}}}]}}}}}}}}", image));
}

void Workbench::erase(std::string_view kind, std::string_view name) {
  EXPECT_EQ(std::erase_if(objects_, is_named(kind, name)), 1U) << name;
}

void Workbench::start_pods() {
  for (const Object& pod : all("Pod")) {
    if (pod["status"]["phase"] != "Pending") continue;
    const bool is_broken = pod["spec"]["containers"][0]["image"] == "broken";
    put(patched(pod, fmt::format(R"({{status: {{phase: Running, conditions: [
        {{type: Ready, status: "{}", lastTransitionTime: "{}"}}]}}}})",
                                 is_broken ? "False" : "True", format_timestamp(now))));
  }
}

const Object& Workbench::get(std::string_view kind, std::string_view name) const {
  const auto found = std::ranges::find_if(objects_, is_named(kind, name));
  if (found == objects_.end()) fatal(fmt::format("there is no {} {}", kind, name));
  return *found;
}

std::vector<Object> Workbench::all(std::string_view kind) const {
  std::vector<Object> found = objects_;
  std::erase_if(found, [&](const Object& object) { return object.kind() != kind; });
  return found;
}

std::string Workbench::reasons() const {
  std::string text;
  for (const Event& event : plan.events())
    text.append(text.empty() ? "" : " ").append(event.reason);
  return text;
}

Object workload_of(std::string_view kind, std::string_view spec) {
  const Object plain =
      replica_set("{spec: {replicas: null, template: {spec: {containers: [{image: v1}]}}}}");
  return patched(plain.with({"kind"}, kind), fmt::format("{{spec: {}}}", spec));
}

}  // namespace keelson::controller_manager::test
