#include "tests/simulation/volumes_model.h"

#include <algorithm>

#include "keelson/async/loop.h"
#include "keelson/value/patch.h"

#include "tests/simulation/volumes.h"

namespace keelson::simulation::volumes {
namespace {

// Longer than a plan's checks and its write can be delayed.
constexpr Duration kLongestPlan = 10min;

bool is_protected(const std::optional<Object>& object) {
  return object &&
         std::ranges::any_of(object->metadata()["finalizers"].items(), [](const Value& each) {
           return each.as_string().starts_with("kubernetes.io/");
         });
}

bool is_completed(const Object& claim) {
  return claim.annotation("pv.kubernetes.io/bind-completed").has_value();
}

bool is_reserved_for(const Object& claim, const Object& pod) {
  return std::ranges::any_of(claim["status"]["reservedFor"].items(),
                             [&](const Value& each) { return each["uid"] == pod.uid(); });
}

std::string volume_in(std::string_view unique_name) {
  if (unique_name.contains('^')) return std::string(unique_name.substr(unique_name.find('^') + 1));
  unique_name.remove_prefix(unique_name.find(':') + 1);
  return std::string(unique_name.substr(0, unique_name.find(':')));
}

std::string step(std::string_view verb, std::string_view first, std::string_view second = {}) {
  return fmt::format("{} {} {}", verb, first, second);
}

std::string_view reason_for(std::string_view taken) {
  if (taken.starts_with("unprotect")) return kUnprotected;
  return taken.starts_with("attach") || taken.starts_with("list") ? kAttachedTwice : kDetachedInUse;
}

bool fits(const Object& volume, const Object& claim) {
  return !volume.is_deleting() && volume["spec"]["accessModes"] == claim["spec"]["accessModes"] &&
         text_at(volume, {"spec", "capacity", "storage"}) >=
             text_at(claim, {"spec", "resources", "requests", "storage"});
}

}  // namespace

Names VolumesModel::steps_of(const Change& change) const {
  const Object& object = change.latest();
  Names steps;
  if (object.kind() == "VolumeAttachment") {
    steps.insert(step(change.before ? "detach" : "attach",
                      text_at(object, {"spec", "source", "persistentVolumeName"}),
                      node_of(object)));
  } else if (object.kind() == "Node") {
    const Names before = listed_by(*change.before);
    const Names after = listed_by(object);
    for (const std::string& name : before) {
      if (!after.contains(name)) steps.insert(step("unlist", volume_in(name), object.name()));
    }
    for (const std::string& name : after) {
      if (!before.contains(name)) steps.insert(step("list", volume_in(name), object.name()));
    }
  } else if (is_protected(change.before) && !is_protected(change.after)) {
    steps.insert(step("unprotect", object.uid()));
  }
  return steps;
}

void VolumesModel::decided(const Plan& plan) {
  if (plan.writes().empty()) return;
  // Time alone makes it right to force a detach, and no commit marks that.
  note_unsafe_steps();
  ++moment_;
  for (const Write& write : plan.writes()) {
    Change change{.before = write.object};
    if (write.verb == Write::Verb::create) change = {.after = write.object};
    if (write.patch.is_map())
      change.after = Object(apply_merge_patch(write.object.value(), write.patch));
    for (const std::string& each : steps_of(change)) decisions_[each].push_back({moment_, now()});
  }
}

void VolumesModel::add_unsafe_attachments(const Object& volume, Names& steps) {
  const std::string name = unique_name_of(volume);
  for (const std::string_view here : {"n1", "n2"}) {
    const std::string_view there = here == "n1" ? "n2" : "n1";
    const Object* node = store_.find(resources::nodes(), Key("", here));
    const Object* attachment = attachment_of(store_, volume.name(), here);
    const bool is_listed = node != nullptr && listed_by(*node).contains(name);
    if (attachment == nullptr && !is_listed) continue;
    if (is_exclusive(volume) && attachment != nullptr)
      steps.insert(step("attach", volume.name(), there));
    if (is_exclusive(volume) && is_listed) steps.insert(step("list", volume.name(), there));
    if (is_listed) steps.insert(step("detach", volume.name(), here));

    const Instant first =
        first_attached_.try_emplace(step("", volume.name(), here), now()).first->second;
    if (node == nullptr || !used_by(*node).contains(name) || (*node)["spec"].contains("taints") ||
        (!is_up(*node) && now() >= first + kForceDetachTimeout)) {
      continue;
    }
    steps.insert(step("detach", volume.name(), here));
    if (!volume["spec"].contains("csi") ||
        (attachment != nullptr && (*attachment)["status"]["attached"].as_bool())) {
      steps.insert(step("unlist", volume.name(), here));
    }
  }
}

Names VolumesModel::unsafe_steps() {
  Names steps;
  for (const auto& [key, volume] : store_.all(PersistentVolume::resource())) {
    add_unsafe_attachments(volume, steps);
    if (phase_of(volume) == "Bound") steps.insert(step("unprotect", volume.uid()));
    const Object* attributes =
        store_.find(VolumeAttributesClass::resource(),
                    Key("", volume["spec"]["volumeAttributesClassName"].as_string()));
    if (attributes != nullptr) steps.insert(step("unprotect", attributes->uid()));
  }
  for (const auto& [key, pod] : store_.all(resources::pods())) {
    if (node_of(pod).empty()) continue;
    for (const Object& claim : claims_of(store_, pod)) steps.insert(step("unprotect", claim.uid()));
  }
  return steps;
}

void VolumesModel::note_unsafe_steps() {
  ++moment_;
  Moments since;
  for (const std::string& each : unsafe_steps()) {
    const auto known = unsafe_since_.find(each);
    since.emplace(each, known != unsafe_since_.end() ? known->second : moment_);
  }
  unsafe_since_ = std::move(since);
}

void VolumesModel::restored() {
  unsafe_since_.clear();
  note_unsafe_steps();
}

Result<> VolumesModel::observe(const Commit& commit) {
  const Result<> verdict = commit.actor == Actor::program ? judge(commit) : Result<>();
  note_unsafe_steps();
  return verdict;
}

Result<> VolumesModel::judge(const Commit& commit) {
  const Object& object = commit.latest();
  for (const std::string& taken : steps_of(commit)) {
    // Any attempt that has not arrived yet may be this one, so the earliest is assumed.
    std::vector<Decision>& attempts = decisions_[taken];
    std::erase_if(attempts, [](const Decision& each) { return each.time + kLongestPlan < now(); });
    const std::size_t decided_at = attempts.empty() ? moment_ + 1 : attempts.front().moment;
    if (!attempts.empty()) attempts.pop_back();
    const auto unsafe = unsafe_since_.find(taken);
    if (unsafe == unsafe_since_.end() || unsafe->second > decided_at) continue;
    return finding(reason_for(taken), object, "was unsafe to write: " + taken);
  }
  if (object.kind() == "ResourceClaim" && commit.before) {
    for (const auto& [key, pod] : store_.all(resources::pods())) {
      const bool is_kept = commit.after && is_reserved_for(object, pod) &&
                           object["status"].contains("allocation") &&
                           object.is_deleting() == commit.before->is_deleting();
      if (is_running(pod) && is_reserved_for(*commit.before, pod) && !is_kept)
        return finding(kDevicesFreedEarly, object, "was taken from a running Pod");
    }
  }
  return judge_binding(commit);
}

Result<> VolumesModel::judge_binding(const Commit& commit) const {
  const Object& object = commit.latest();
  const bool is_claim = object.kind() == "PersistentVolumeClaim";
  if (!commit.before || (!is_claim && object.kind() != "PersistentVolume")) return {};
  if (commit.after ? object.is_deleting() != commit.before->is_deleting() : !object.is_deleting())
    return finding(kTrespass, object, "was deleted");
  if (is_claim) {
    for (const auto& [key, other] : store_.all(PersistentVolumeClaim::resource())) {
      if (key != object.key() && is_completed(object) && is_completed(other) &&
          volume_name_of(other) == volume_name_of(object)) {
        return finding(kBoundTwice, object, fmt::format("has the volume of {}", other.name()));
      }
    }
    return {};
  }
  const std::string owner = text_at(*commit.before, {"spec", "claimRef", "uid"});
  const std::string next = text_at(object, {"spec", "claimRef", "uid"});
  const Object* claim = claim_of(store_, *commit.before);
  const bool is_bound_elsewhere = claim != nullptr && !volume_name_of(*claim).empty() &&
                                  volume_name_of(*claim) != object.name();
  if (!owner.empty() && next != owner &&
      (!next.empty() || (claim != nullptr && !is_bound_elsewhere))) {
    return finding(kBoundTwice, object, "was taken from its claim");
  }
  const bool may_be_surplus = is_bound_elsewhere && object.name().ends_with(owner);
  if (phase_of(object) == "Released" && claim != nullptr && !may_be_surplus)
    return finding(kReleasedEarly, object, "was released while its claim exists");
  return {};
}

Result<> VolumesModel::check_claim(const Object& claim) const {
  if (!is_protected(claim)) return finding(kWrongState, claim, "has no finalizer");
  if (claim.is_deleting() && !unsafe_since_.contains(step("unprotect", claim.uid())))
    return finding(kWrongState, claim, "is held by no Pod");
  const Object* own = store_.find(PersistentVolume::resource(), Key("", volume_name_of(claim)));
  if (is_completed(claim)) {
    const bool is_right = own == nullptr
                              ? phase_of(claim) == "Lost"
                              : phase_of(claim) == "Bound" && phase_of(*own) == "Bound" &&
                                    claim_of(store_, *own) == &claim;
    return is_right ? Result<>() : finding(kWrongState, claim, "is half bound");
  }
  if (claim.is_deleting()) return {};
  if (volume_name_of(claim).empty() && claim["spec"]["storageClassName"] == "dynamic")
    return finding(kWrongState, claim, "was given no volume by its provisioner");
  for (const auto& [key, volume] : store_.all(PersistentVolume::resource())) {
    const Value& reference = volume["spec"]["claimRef"];
    const bool is_free = reference.is_null()
                             ? !claim["spec"].contains("storageClassName") &&
                                   !volume["spec"].contains("volumeAttributesClassName")
                             : reference["name"] == claim.name() && !reference.contains("uid");
    if ((volume_name_of(claim).empty() || &volume == own) && is_free && fits(volume, claim))
      return finding(kWrongState, claim, fmt::format("could have {}", volume.name()));
  }
  return {};
}

Result<> VolumesModel::check_volume(const Object& volume) const {
  const Object* claim = claim_of(store_, volume);
  if (claim != nullptr && volume_name_of(*claim).empty()) return {};
  std::string_view phase = volume["spec"]["claimRef"].contains("uid") ? "Released" : "Available";
  if (claim != nullptr) phase = volume_name_of(*claim) == volume.name() ? "Bound" : "unbound";
  if (phase_of(volume) == phase && (!volume.is_deleting() || phase == "Bound")) return {};
  return finding(kWrongState, volume, fmt::format("should be {}, or gone", phase));
}

Result<> VolumesModel::check_node(const Object& node) const {
  const std::vector<Object> needed = volumes_needed_on(store_, node.name());
  Names needed_names;
  for (const Object& volume : needed) needed_names.insert(unique_name_of(volume));
  for (const std::string& name : listed_by(node)) {
    if (!needed_names.contains(name)) return finding(kWrongState, node, "still lists " + name);
  }
  for (const auto& [key, volume] : store_.all(PersistentVolume::resource())) {
    const bool is_attached = attachment_of(store_, volume.name(), node.name()) != nullptr;
    const bool is_listed = listed_by(node).contains(unique_name_of(volume));
    const bool is_elsewhere = unsafe_since_.contains(step("attach", volume.name(), node.name())) ||
                              unsafe_since_.contains(step("list", volume.name(), node.name()));
    const bool is_right = needed_names.contains(unique_name_of(volume))
                              ? (is_listed && is_attached == volume["spec"].contains("csi")) ||
                                    (!is_listed && is_elsewhere)
                              : !is_attached;
    if (!is_right)
      return finding(kWrongState, node, fmt::format("is wrong about {}", volume.name()));
  }
  return {};
}

Result<> VolumesModel::check_pod(const Object& pod) const {
  if (pod["spec"]["volumes"][0].contains("ephemeral")) {
    const Object* own = store_.find(PersistentVolumeClaim::resource(),
                                    Key("a", fmt::format("{}-data", pod.name())));
    // Another Pod may still hold the claim of an earlier one of this name.
    if (own == nullptr || (!own->is_controlled_by(pod) && !own->is_deleting()))
      return finding(kWrongState, pod, "lacks its ephemeral claim");
  }
  if (!pod["spec"].contains("resourceClaims")) return {};
  const Object* claim = devices_of(store_, pod);
  const bool is_right =
      is_running(pod)
          ? claim != nullptr && (node_of(pod).empty() || is_reserved_for(*claim, pod))
          : claim == nullptr || (claim->name() == "shared" && !is_reserved_for(*claim, pod));
  return is_right ? Result<>() : finding(kWrongState, pod, "has the wrong devices");
}

Result<> VolumesModel::check_rest() const {
  for (const auto& [key, claim] : store_.all(PersistentVolumeClaim::resource()))
    KEELSON_CHECK(check_claim(claim));
  for (const auto& [key, volume] : store_.all(PersistentVolume::resource()))
    KEELSON_CHECK(check_volume(volume));
  for (const auto& [key, node] : store_.all(resources::nodes())) KEELSON_CHECK(check_node(node));
  for (const auto& [key, pod] : store_.all(resources::pods())) KEELSON_CHECK(check_pod(pod));
  for (const auto& [key, claim] : store_.all(ResourceClaim::resource())) {
    if (claim.is_deleting()) return finding(kWrongState, claim, "has outlived its Pod");
  }
  for (const auto& [key, attributes] : store_.all(VolumeAttributesClass::resource())) {
    if (attributes.is_deleting() ? !unsafe_since_.contains(step("unprotect", attributes.uid()))
                                 : !is_protected(attributes)) {
      return finding(kWrongState, attributes, "has the wrong finalizers");
    }
  }
  return {};
}

}  // namespace keelson::simulation::volumes
