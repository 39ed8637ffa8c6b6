// The garbage collector and the namespace controller, beside kube-controller-manager's.

#include <gtest/gtest.h>

#include <algorithm>
#include <regex>

#include "keelson/value/json.h"

#include "apps/controller_manager/tests/cluster/history.h"

namespace keelson::controller_manager::test {
namespace {

constexpr int kGarbageRounds = 4;

// ConfigMaps and Pods that users make, hold with a finalizer and release.
class Deletions : public History {
 public:
  using History::History;

  std::vector<std::string> controllers() const override {
    return {"garbagecollector", "namespace"};
  }
  std::vector<Resource> resources() const override { return {resources::config_maps()}; }

 protected:
  // Gives a reference to it. A name that starts with "pod" makes a Pod.
  Value make(const std::string& name, std::vector<Value> owners, bool is_held = false,
             std::string_view in = {}) {
    const bool is_pod = name.starts_with("pod");
    Object made = Object::make(is_pod ? resources::pods() : resources::config_maps(),
                               in.empty() ? ns() : in, name)
                      .with({"metadata", "ownerReferences"}, Value::array(std::move(owners)));
    if (is_pod) made = made.with({"spec"}, yaml("{containers: [{name: a, image: unschedulable}]}"));
    if (is_held) made = made.with({"metadata", "finalizers"}, Value::array({"example.com/hold"}));
    const testing::ApiReply reply = cluster().plane().request(
        "POST", fmt::format("/api/v1/namespaces/{}/{}", made.ns(), is_pod ? "pods" : "configmaps"),
        made.value());
    EXPECT_TRUE(reply.ok()) << reply.body;
    return Value::map({{"apiVersion", "v1"},
                       {"kind", made.kind()},
                       {"name", name},
                       {"uid", reply.body.at({"metadata", "uid"})},
                       {"blockOwnerDeletion", true}});
  }

  std::vector<Object> contents() const {
    std::vector<Object> found = all("ConfigMap");
    std::ranges::move(all("Pod"), std::back_inserter(found));
    return found;
  }

  void release_holds() {
    for (const Object& each : contents()) {
      if (each.metadata()["finalizers"][0] == "example.com/hold")
        cluster().patch(each, yaml("{metadata: {finalizers: null}}"));
    }
  }

  Facts facts_of_contents() const {
    Facts facts;
    for (const Object& each : contents()) {
      std::string owners;
      for (const Value& owner : each.metadata()["ownerReferences"].items())
        owners.append(" ").append(owner["name"].as_string());
      facts.insert(fmt::format("{}: deleting {}, finalizers {}, owners{}", each.name(),
                               each.is_deleting(), to_json(each.metadata()["finalizers"]), owners));
    }
    return facts;
  }
};

// Trees of three levels, whose roots are deleted with each policy.
class Trees final : public Deletions {
 public:
  using Deletions::Deletions;

  void play(int round) override {
    if (round == 0) return plant();
    if (round == kGarbageRounds - 1) return release_holds();
    if (round == 1) make("stray", {elsewhere_});
    for (int tree = round - 1; tree < kTrees; tree += 2)
      remove(fmt::format("root-{}", tree),
             std::array{"Background", "Foreground", "Orphan"}[tree % 3]);
    remove(round == 1 ? "lasting-0" : "ring-a", round == 1 ? "Background" : "Foreground");
  }

  Facts facts() const override {
    static const std::regex kUid("uid: [^\\]]*");
    Facts facts = facts_of_contents();
    for (const Object& event : all("Event")) {
      facts.insert(std::regex_replace(
          fmt::format("{} {} on {}: {}", event["source"]["component"].as_string(),
                      event["reason"].as_string(), event["involvedObject"]["name"].as_string(),
                      event["message"].as_string()),
          kUid, "uid"));
    }
    return facts;
  }

  // Two programs that have yet to begin agree too.
  std::string awaited() const override {
    for (const Object& each : contents()) {
      const Value& owners = each.metadata()["ownerReferences"];
      const bool has_lost_an_owner = std::ranges::any_of(owners.items(), [&](const Value& owner) {
        const auto found = cluster().objects().find("ConfigMap", ns(), owner["name"].as_string());
        return owner["kind"] == "ConfigMap" && (!found || found->is_deleting());
      });
      if (!each.is_deleting() && (has_lost_an_owner || removed_.contains(std::string(each.name()))))
        return fmt::format("the collection of {}", each.name());
    }
    return {};
  }

 private:
  static constexpr int kTrees = 6;

  void plant() {
    const std::array lasting = {make("lasting-0", {}), make("lasting-1", {})};
    elsewhere_ = make(ns(), {}, false, "default");
    make("of-the-missing", {lasting[0].with("name", "missing").with("uid", "missing")});
    make("of-the-lower-case", {lasting[0].with("kind", "configmap")});
    make("of-the-unknown", {lasting[0].with("kind", "Unknown").with("uid", "unknown")});
    const Value ring = make("ring-b", {make("ring-a", {})});
    cluster().patch(Object::make(resources::config_maps(), ns(), "ring-a"),
                    Value().with({"metadata", "ownerReferences"}, Value::array({ring})));
    for (int tree = 0; tree < kTrees; ++tree) {
      // An owner that waits for nothing races with its dependents, so a hold would show either end.
      const bool blocks = below(4) > 0;
      const auto owners = [&](const Value& first) {
        std::vector<Value> all_owners = {first.with("blockOwnerDeletion", blocks)};
        if (below(4) == 0) all_owners.push_back(lasting[1]);
        return all_owners;
      };
      const Value root = make(fmt::format("root-{}", tree), {});
      // With one owner that orphans it and another that goes, whichever is seen first would decide.
      make(fmt::format("shared-{}", tree), {root, lasting[tree % 3 == 2 ? 1 : below(2)]});
      for (int branch = 0; branch < 2; ++branch) {
        const Value middle = make(fmt::format("middle-{}-{}", tree, branch), owners(root));
        const bool is_held = blocks && below(2) == 0;
        make(fmt::format("pod-{}-{}", tree, branch), owners(middle), is_held);
      }
    }
  }

  void remove(const std::string& name, std::string_view policy) {
    cluster().remove(Object::make(resources::config_maps(), ns(), name),
                     Value::map({{"propagationPolicy", policy}}));
    removed_.insert(name);
  }

  Value elsewhere_;
  std::set<std::string> removed_;
};

// A namespace is deleted while a finalizer holds a Pod in it, or else ConfigMaps.
template <bool HoldsPod>
class Termination final : public Deletions {
 public:
  using Deletions::Deletions;

  void play(int round) override {
    round_ = round;
    if (round == 1) cluster().remove(Object::make(resources::namespaces(), "", ns()));
    if (round == 2) release_holds();
    if (round != 0) return;
    make("pod-free", {});
    make("pod-held", {}, HoldsPod);
    make("free", {});
    for (int count = 1 + below(3); count > 0; --count)
      make(fmt::format("map-{}", count), {}, !HoldsPod);
  }

  Facts facts() const override {
    Facts facts = facts_of_contents();
    if (const auto found = own_namespace()) {
      facts.insert(to_json((*found)["spec"]) + to_json((*found)["status"].without("conditions")));
      for (const Value& condition : found->at({"status", "conditions"}).items()) {
        // While the original waits for Pods, it says that nothing remains.
        if (!HoldsPod || !condition["type"].as_string().ends_with("Remaining"))
          facts.insert(to_json(condition.without("lastTransitionTime")));
      }
    }
    return facts;
  }

  std::string awaited() const override {
    const auto found = own_namespace();
    if (round_ >= 2 && found) return "the end of the namespace";
    const std::string_view sign = HoldsPod && cluster().program() == Program::keelson
                                      ? "pods. has 1 resource instances"
                                      : "NamespaceContentRemaining";
    return round_ == 1 && !(found && to_json((*found)["status"]).contains(sign)) ? "its conditions"
                                                                                 : "";
  }

  std::string violation(const Change& change, const Objects& after) const override {
    const bool ends_map =
        change.latest().kind() == "ConfigMap" && (!change.after || change.after->is_deleting());
    return ends_map && !after.all("Pod", ns()).empty() ? "it went before the Pods" : "";
  }

 private:
  std::optional<Object> own_namespace() const {
    return cluster().objects().find("Namespace", "", ns());
  }

  int round_ = 0;
};

TEST(Differential, GarbageAndNamespaces) {
  expect_agreement(
      {make_history<Trees>, make_history<Termination<true>>, make_history<Termination<false>>},
      kGarbageRounds);
}

}  // namespace
}  // namespace keelson::controller_manager::test
