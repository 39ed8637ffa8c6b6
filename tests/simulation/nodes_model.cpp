#include "tests/simulation/nodes_model.h"

#include <algorithm>
#include <set>

#include "keelson/base/text.h"
#include "keelson/types/networking_v1.h"

#include "tests/simulation/nodes.h"

namespace keelson::simulation::nodes {
namespace {

using types::networking_v1::IPAddress;
using types::networking_v1::ServiceCIDR;

// Longer than a few writes in a row can be delayed.
constexpr Duration kLongestDelay = 5min;
// Times in objects are cut to whole seconds.
constexpr Duration kResolution = 1s;

Value ready_condition(const Object& object) {
  for (const Value& condition : object.at({"status", "conditions"}).items()) {
    if (condition["type"] == "Ready") return condition;
  }
  return {};
}

Timestamp time_of(const Value& text) { return parse_timestamp(text.as_string()).value(); }

std::int64_t version_of(const Object& object) {
  return parse_integer(object.resource_version()).value_or(0);
}

std::vector<Value> taints_of(const Object& node, bool is_builtin, std::string_view effect) {
  std::vector<Value> found;
  for (const Value& taint : node.at({"spec", "taints"}).items()) {
    if (taint["key"].as_string().starts_with("node.") == is_builtin && taint["effect"] == effect)
      found.push_back(taint);
  }
  return found;
}

bool is_evicting(const Object& node) { return !taints_of(node, true, "NoExecute").empty(); }

bool drives_pods_out(const Object& node) {
  return is_evicting(node) || !taints_of(node, false, "NoExecute").empty();
}

// A Pod has one toleration for every taint, or none. Nothing stands for ever.
std::optional<Duration> tolerance_of(const Object& pod) {
  const auto tolerations = pod.at({"spec", "tolerations"}).items();
  if (tolerations.empty()) return 0s;
  const Value& seconds = tolerations[0]["tolerationSeconds"];
  return seconds.is_null() ? std::nullopt : std::optional<Duration>(seconds.as_integer() * 1s);
}

bool is_any_ready(const Objects& nodes) {
  for (const auto& [key, node] : nodes) {
    if (ready_status(node) == "True") return true;
  }
  return false;
}

// The least time between two taints in the zone of `one`, or nothing if it may have none.
std::optional<Duration> taint_interval(const Objects& nodes, const Object& one) {
  int all = 0;
  int down = 0;
  for (const auto& [key, node] : nodes) {
    if (node.label(kZoneLabel) != one.label(kZoneLabel)) continue;
    ++all;
    if (ready_status(node) != "True") ++down;
  }
  if (!is_any_ready(nodes)) return std::nullopt;
  if (down == all || down < 3 || down * 100 < all * 55) return kTaintInterval;
  return all > kLargeZone ? std::optional(kSlowTaintInterval) : std::nullopt;
}

std::span<const Value> ranges_of(const Object& node) {
  return node.at({"spec", "podCIDRs"}).items();
}

}  // namespace

std::string_view ready_status(const Object& object) {
  for (const std::string_view status : {"True", "False", "Unknown"}) {
    if (ready_condition(object)["status"] == status) return status;
  }
  return {};
}

bool holds_address(const Object& cidr, std::string_view address) {
  const std::string_view prefix = address.substr(0, address.rfind('.'));
  return cidr.at({"spec", "cidrs"}).items()[0] == fmt::format("{}.0/24", prefix);
}

bool World::is_running(std::string_view kubelet) const {
  const auto found = stopped_until.find(kubelet);
  return found == stopped_until.end() || found->second != Timestamp::max();
}

Result<> Model::observe(const Commit& commit) {
  const Object& object = commit.latest();
  const std::string_view kind = object.kind();
  const bool is_programs = commit.actor == Actor::program;
  if (kind == "Node") {
    const Result<> verdict = is_programs ? judge_node_write(commit) : Result<>();
    note_node(commit);
    return verdict;
  }
  if (kind == "Lease" && !is_programs)
    nodes_[std::string(object.name())].heartbeats.push_back(wall_time());
  if (!is_programs) return {};
  if (kind == "Pod" && commit.before) return judge_pod_write(commit);
  if (kind != "ServiceCIDR") return finding(kTrespass, object, "is not the program's to write");
  if (commit.after) return {};
  for (const auto& [key, address] : store_->all(IPAddress::resource())) {
    if (holds_address(object, address.name()) && !is_held_elsewhere(address, object.name(), false))
      return finding(kOrphaned, address, "has lost its last ServiceCIDR");
  }
  return {};
}

void Model::note_node(const Commit& commit) {
  states_[commit.version] = commit.objects;
  NodeHistory& node = nodes_[std::string(commit.latest().name())];
  const auto follow = [](std::vector<Span>& spans, bool holds) {
    const bool held = !spans.empty() && spans.back().to == Timestamp::max();
    if (holds && !held) spans.push_back({.from = wall_time()});
    if (held && !holds) spans.back().to = wall_time();
  };
  follow(node.unreachable, commit.after && ready_status(*commit.after) == "Unknown");
  follow(node.tainted, commit.after && drives_pods_out(*commit.after));
  if (commit.actor == Actor::program || !commit.after) return;
  if (!commit.before || (*commit.before)["status"] != (*commit.after)["status"])
    node.heartbeats.push_back(wall_time());
  if (!commit.before) node.own_ranges_since = ranges_of(*commit.after).empty() ? 0 : commit.version;
}

Result<> Model::judge_node_write(const Commit& commit) {
  if (!commit.before || !commit.after) return finding(kTrespass, commit.latest(), "came or went");
  const Object& before = *commit.before;
  const Object& after = *commit.after;
  if (taints_of(before, false, "NoExecute") != taints_of(after, false, "NoExecute") ||
      before.label(kZoneLabel) != after.label(kZoneLabel)) {
    return finding(kTrespass, after, "lost what a user had written");
  }
  if (before["status"] != after["status"]) KEELSON_CHECK(judge_condemning(after));
  if (!is_evicting(before) && is_evicting(after)) KEELSON_CHECK(judge_tainting(before, after));
  return std::ranges::equal(ranges_of(before), ranges_of(after)) ? Result<>()
                                                                 : judge_ranges(before, after);
}

// A write may arrive long after it was decided on, so this goes by the time that it names.
Result<> Model::judge_condemning(const Object& node) {
  if (ready_status(node) != "Unknown") return finding(kTrespass, node, "got another status");
  const Timestamp decided = time_of(ready_condition(node)["lastTransitionTime"]);
  const auto is_too_recent = [&](Timestamp time) {
    return time < decided && time > decided + kResolution - kGracePeriod;
  };
  const std::vector<Timestamp>& heartbeats = nodes_[std::string(node.name())].heartbeats;
  if (std::ranges::any_of(heartbeats, is_too_recent))
    return finding(kCondemned, node, "had sent a heartbeat within the grace period");
  if (std::ranges::any_of(world_->starts, is_too_recent))
    return finding(kCondemned, node, "was not granted a grace period by a new leader");

  const auto later = std::ranges::lower_bound(heartbeats, decided);
  const Timestamp heard = later == heartbeats.begin() ? Timestamp() : *std::prev(later);
  const auto stopped = world_->stopped_until.find(node.name());
  if (stopped != world_->stopped_until.end() && stopped->second >= heard) return {};
  // A server that answers only for moments between outages is beyond the promise.
  if (std::ranges::count_if(world_->outages, [&](Timestamp at) { return at >= heard; }) > 1)
    return {};
  return finding(kCondemned, node, "has a kubelet that never stopped");
}

// The write names the Node's version, so the program saw the cluster as it was then, or later.
Result<> Model::judge_tainting(const Object& before, const Object& after) {
  if (ready_status(after) == "True") return finding(kHasty, after, "is ready");
  std::optional<Duration> least;
  for (auto at = states_.lower_bound(version_of(before)); at != states_.end(); ++at) {
    if (const auto interval = taint_interval(at->second, after))
      least = std::min(*interval, least.value_or(*interval));
  }
  if (!least) return finding(kNotStopped, after, "was tainted while evictions had to stop");
  const Timestamp added = time_of(taints_of(after, true, "NoExecute")[0]["timeAdded"]);
  std::vector<Timestamp>& others = taints_by_zone_[std::string(after.label(kZoneLabel).value())];
  for (const Timestamp other : others) {
    const auto [first, second] = std::minmax(added, other);
    // A new leader cannot know of a taint that was lifted, or is still on its way.
    const bool has_restarted = std::ranges::any_of(world_->starts, [&](Timestamp start) {
      return start >= first && start <= second + kResolution;
    });
    if (!has_restarted && second - first < kTaintInterval - kResolution)
      return finding(kHasty, after, "was tainted too soon after another of its zone");
  }
  for (const auto& [key, node] : store_->all(resources::nodes())) {
    const std::vector<Value> taints = taints_of(node, true, "NoExecute");
    if (key == after.key() || taints.empty() || version_of(node) > version_of(before) ||
        node.label(kZoneLabel) != after.label(kZoneLabel)) {
      continue;
    }
    if (added - time_of(taints[0]["timeAdded"]) < *least)
      return finding(kHasty, after, "was tainted faster than its zone's rate");
  }
  others.push_back(added);
  return {};
}

Result<> Model::judge_ranges(const Object& before, const Object& after) {
  const auto given = ranges_of(after);
  if (!ranges_of(before).empty()) return finding(kGivenTwice, after, "got other ranges");
  if (given.size() != 2 || given[0] == "10.0.2.0/24" || given[0] == "10.0.3.0/24")
    return finding(kGivenTwice, after, "got a range that is not for Pods");
  for (const auto& [key, other] : store_->all(resources::nodes())) {
    // A user may give a Node any range, after the program has looked.
    if (key == after.key() || nodes_[std::string(key.name())].own_ranges_since > version_of(before))
      continue;
    if (std::ranges::find_first_of(ranges_of(other), given) != ranges_of(other).end())
      return finding(kGivenTwice, after, fmt::format("got a range of {}", other.name()));
  }
  return {};
}

Result<> Model::judge_pod_write(const Commit& commit) {
  const Object& pod = *commit.before;
  const NodeHistory& node = nodes_[std::string(pod.at({"spec", "nodeName"}).as_string())];
  const Timestamp created = time_of(pod.metadata()["creationTimestamp"]);
  const auto has_lasted = [&](const std::vector<Span>& spans, Duration least) {
    return std::ranges::any_of(spans, [&](const Span& span) {
      const Timestamp end = std::min(span.to, wall_time());
      return end > wall_time() - kLongestDelay &&
             end - std::max(span.from, created) >= least - kResolution;
    });
  };
  if (commit.after && ready_status(pod) != ready_status(*commit.after)) {
    if (ready_status(*commit.after) == "False" && has_lasted(node.unreachable, 0s)) return {};
    return finding(kTrespass, pod, "was marked as not ready without cause");
  }
  const std::optional<Duration> tolerance = tolerance_of(pod);
  if (!tolerance || !has_lasted(node.tainted, *tolerance))
    return finding(kEvicted, pod, "was evicted before its toleration had ended");
  const auto is_mark = [](const Value& each) { return each["type"] == "DisruptionTarget"; };
  if (!commit.after && std::ranges::none_of(pod.at({"status", "conditions"}).items(), is_mark))
    return finding(kWrongState, pod, "was deleted without DisruptionTarget");
  return {};
}

Result<> Model::check_node(const Object& node) const {
  const std::string_view status = ready_status(node);
  if ((status == "Unknown") == world_->is_running(node.name()))
    return finding(kWrongState, node, "has a status that does not fit its kubelet");
  const std::string outage = status == "False" ? "not-ready" : "unreachable";
  std::multiset<std::string> wanted;
  if (status != "True") wanted.insert(outage + " NoSchedule");
  if (node.at({"spec", "unschedulable"}).as_bool()) wanted.emplace("unschedulable NoSchedule");
  const Objects& all = store_->all(resources::nodes());
  const bool must_evict = taint_interval(all, node).has_value();
  if (status != "True" && (must_evict || (is_evicting(node) && is_any_ready(all))))
    wanted.insert(outage + " NoExecute");
  std::multiset<std::string> found;
  for (const char* effect : {"NoSchedule", "NoExecute"}) {
    for (const Value& taint : taints_of(node, true, effect))
      found.insert(fmt::format("{} {}", split(taint["key"].as_string(), '/').back(), effect));
  }
  if (found != wanted) return finding(kWrongState, node, "has the wrong taints");
  if (node.annotation("node.alpha.kubernetes.io/ttl") != "0" ||
      node.label("beta.kubernetes.io/os") != node.label("kubernetes.io/os")) {
    return finding(kWrongState, node, "lacks its annotation or its label");
  }
  return {};
}

bool Model::is_held_elsewhere(const Object& address, std::string_view than, bool for_good) const {
  for (const auto& [key, cidr] : store_->all(ServiceCIDR::resource())) {
    if (cidr.name() != than && holds_address(cidr, address.name()) &&
        !(for_good && cidr.is_deleting())) {
      return true;
    }
  }
  return false;
}

Result<> Model::check_addresses() const {
  for (const auto& [key, cidr] : store_->all(ServiceCIDR::resource())) {
    bool is_needed = false;
    for (const auto& [name, address] : store_->all(IPAddress::resource())) {
      is_needed |=
          holds_address(cidr, address.name()) && !is_held_elsewhere(address, cidr.name(), true);
    }
    if (ready_status(cidr) != (cidr.is_deleting() ? "False" : "True") ||
        cidr.metadata()["finalizers"].size() != 1 || (cidr.is_deleting() && !is_needed)) {
      return finding(kWrongState, cidr, "has the wrong status, or should have gone");
    }
  }
  std::set<std::string_view> blocks;
  const Object* waiting = nullptr;
  for (const auto& [key, node] : store_->all(resources::nodes())) {
    if (ranges_of(node).empty()) {
      waiting = &node;
    } else if (ranges_of(node)[0].as_string().starts_with("10.0.")) {
      blocks.insert(ranges_of(node)[0].as_string());
    }
  }
  if (waiting != nullptr && blocks.size() < 6)
    return finding(kWrongState, *waiting, "has no range");
  return {};
}

Result<> Model::check_rest() const {
  for (const auto& [key, node] : store_->all(resources::nodes())) KEELSON_CHECK(check_node(node));
  for (const auto& [key, pod] : store_->all(resources::pods())) {
    const Object* node =
        store_->find(resources::nodes(), Key("", pod.at({"spec", "nodeName"}).as_string()));
    if (node == nullptr) continue;
    if (ready_status(*node) == "Unknown" && ready_status(pod) == "True")
      return finding(kWrongState, pod, "is ready on a Node that is unreachable");
    if (drives_pods_out(*node) && tolerance_of(pod))
      return finding(kWrongState, pod, "has outstayed its toleration");
  }
  return check_addresses();
}

}  // namespace keelson::simulation::nodes
