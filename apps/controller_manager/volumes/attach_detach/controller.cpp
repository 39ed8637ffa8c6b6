#include "apps/controller_manager/volumes/attach_detach/controller.h"

#include <algorithm>

#include "keelson/base/text.h"
#include "keelson/types/storage_v1.h"

#include "apps/controller_manager/volumes/attach_detach/placements.h"
#include "apps/controller_manager/volumes/claims.h"
#include "apps/controller_manager/volumes/plugins.h"

namespace keelson::controller_manager::volumes {
namespace {

using types::core_v1::Node;
using types::storage_v1::VolumeAttachment;

constexpr std::string_view kManagedNode = "volumes.kubernetes.io/controller-managed-attach-detach";
// After this, Pods are told that the driver has not answered.
constexpr Duration kSlowAttach = 2min;
// What a conflict on a Node costs at most, for each volume that may have caused it.
constexpr Duration kTurnOnNode = 50ms;

bool is_tainted_out_of_service(const Object& node) {
  return std::ranges::any_of(Node(node).spec().taints(), [](auto taint) {
    return taint.key() == "node.kubernetes.io/out-of-service";
  });
}

bool reports_ready(const Object& node) {
  return std::ranges::any_of(Node(node).status().conditions(), [](auto condition) {
    return condition.type() == "Ready" && condition.status() == "True";
  });
}

bool is_attached(const Object& attachment) {
  return VolumeAttachment(attachment).status().attached();
}

bool is_not_ready_to_mount(const Object& attachment) {
  return !is_attached(attachment) || attachment.is_deleting();
}

// The conditions of live reads, each for the volume of that unique name.
bool node_lists(const Object& node, const std::string& volume) {
  return lists_volume(node, volume);
}

bool node_lists_or_uses(const Object& node, const std::string& volume) {
  return lists_volume(node, volume) || uses_volume(node, volume);
}

struct DiskNames {
  std::string unique_name;
  std::vector<std::string> source_names;
};

// This is asked of every attachment in the cluster, so the hash comes last.
bool attaches(const Object& attachment, const DiskNames& disk) {
  if (std::ranges::count(disk.source_names, source_name_of(attachment)) == 0) return false;
  const std::optional<CsiVolume> csi = CsiVolume::of(disk.unique_name);
  return csi &&
         attachment.name() == csi->attachment_name(VolumeAttachment(attachment).spec().node_name());
}

// One run for one volume. It makes at most one write for each Node.
//
// It remembers "nodes", with an entry for each Node on which the volume is not at rest: whether it
// was last seen `unlisted` and `unused` there, and since when it has been `stranded`, which is
// unneeded on a Node that is down.
class VolumeRun {
 public:
  VolumeRun(std::string_view unique_name, const View* view, const VolumeSettings* settings)
      : unique_name_(unique_name), view_(*view), settings_(*settings) {}

  Plan plan() {
    for (const auto& [node, placement] : all_.by_node) {
      if (placement.is_occupied()) occupied_.push_back(node);
    }
    for (const auto& [node, placement] : all_.by_node) advance(node, placement);
    const Value memory =
        nodes_.empty() ? Value() : Value::map({{"nodes", Value::map(std::move(nodes_))}});
    const Timestamp turn = turn_after_conflict();
    if (turn > now_)
      return report_.remember(memory.with("turn", turn.time_since_epoch().count()))
          .requeue_after(turn - now_);
    return report_.in_parallel(writes_).on_refusal(Plan::OnRefusal::go_on).remember(memory);
  }

 private:
  void advance(const std::string& node, const Placement& placement) {
    if (placement.pods.empty() && !placement.attachment && !placement.is_listed) return;
    const Value& known = memory_["nodes"][node];
    // A kubelet whose Pod needs an attached volume may have mounted it since it was last seen.
    const bool may_mount =
        !placement.pods.empty() &&
        (placement.is_listed || (placement.attachment && is_attached(*placement.attachment)));
    const bool is_unused =
        placement.node ? !placement.is_in_use && !may_mount : known["unused"].as_bool();
    Value entry = Value::map({{"unlisted", !placement.is_listed}, {"unused", is_unused}});
    // A Pod whose claim or volume was deleted by force runs on, but no longer counts as needing the
    // volume. It must not lose that the moment its Node misses a heartbeat.
    const Timestamp stranded_since = remembered_time(known["stranded"], now_);
    if (placement.pods.empty() && !(placement.node && reports_ready(*placement.node)))
      entry = entry.with("stranded", stranded_since.time_since_epoch().count());
    nodes_.push_back({node, std::move(entry)});

    if (has_lost_its_attachment(placement)) {
      writes_.require_none(VolumeAttachment::resource(), attachment_key(node), "is attached",
                           is_attached);
      set_listed(*placement.node, false);
    } else if (!placement.pods.empty()) {
      attach(node, placement);
    } else if (is_unused || may_force(node, placement, stranded_since)) {
      detach(node, placement);
    }
  }

  bool has_lost_its_attachment(const Placement& placement) const {
    return csi_ && all_.is_attach_required && !settings_.disable_reconcile_sync &&
           placement.is_listed && !(placement.attachment && is_attached(*placement.attachment));
  }

  void attach(const std::string& node, const Placement& placement) {
    if (!placement.node || !placement.node->annotation(kManagedNode)) {
      wait_for(placement, fmt::format("Node {} to be registered with the annotation {}, to attach",
                                      node, kManagedNode));
    } else if (placement.is_listed) {
      if (memory_["nodes"][node]["unlisted"].as_bool()) tell_of_success(placement);
      if (!placement.is_in_use) wait_for(placement, fmt::format("Node {} to mount", node));
    } else if (placement.attachment) {
      list_once_attached(node, placement);
    } else if (all_.is_exclusive && std::ranges::count(occupied_, node) < std::ssize(occupied_)) {
      refuse_second_node(node, placement);
    } else if (csi_) {
      create_attachment(node, placement);
    } else {
      if (all_.is_exclusive) {
        writes_.require_none_listed(resources::nodes(), "", "lists the volume",
                                    {node_lists, unique_name_});
      }
      list(node, placement);
    }
  }

  void create_attachment(const std::string& node, const Placement& placement) {
    // The cache may lack an attachment that an earlier leader made, or whose reply was lost.
    if (all_.is_exclusive) {
      writes_.require_none_listed(VolumeAttachment::resource(), "", "has the volume",
                                  {attaches, DiskNames{unique_name_, all_.source_names}});
    }
    writes_.create(Object::make(VolumeAttachment::resource(), "", csi_->attachment_name(node))
                       .with({"spec"}, Value::map({{"attacher", csi_->driver},
                                                   {"nodeName", node},
                                                   {"source", placement.volume.source}})));
    occupied_.push_back(node);
    const std::optional<Failure> failure = view_.last_failure();
    if (failure && failure->verb == Write::Verb::create && Plan::is_refusal(failure->error))
      warn_of_failure(placement, failure->error.message());
  }

  void list_once_attached(const std::string& node, const Placement& placement) {
    const Object& attachment = *placement.attachment;
    if (is_not_ready_to_mount(attachment)) return await_driver(node, placement);
    // There can be two attachments, if a request arrived after its sender had given up.
    for (std::size_t at = 0; all_.is_exclusive && at < occupied_.size(); ++at) {
      const std::string& other = occupied_[at];
      if (other == node) continue;
      if (all_.by_node.at(other).is_listed || has_listed_)
        return refuse_second_node(node, placement);
      writes_.require_none(resources::nodes(), Key("", other), "lists the volume",
                           {node_lists, unique_name_});
    }
    writes_.require_unchanged(attachment);
    list(node, placement);
  }

  void await_driver(const std::string& node, const Placement& placement) {
    const VolumeAttachment attachment(*placement.attachment);
    wait_for(placement, fmt::format("the driver {} to attach to Node {} the", csi_->driver, node));
    const Timestamp overdue =
        parse_timestamp(attachment.metadata().creation_timestamp()).value_or(now_) + kSlowAttach;
    if (placement.attachment->is_deleting()) {
      warn_of_failure(placement, "volume attachment is being deleted");
    } else if (attachment.status().attach_error().exists()) {
      warn_of_failure(placement, attachment.status().attach_error().message());
    } else if (now_ < overdue) {
      report_.requeue_after(overdue - now_);
    } else {
      warn_of_failure(placement, fmt::format("timed out waiting for external-attacher of {} CSI "
                                             "driver to attach volume {}",
                                             csi_->driver, csi_->handle));
    }
  }

  void list(const std::string& node, const Placement& placement) {
    set_listed(*placement.node, true);
    has_listed_ = true;
    occupied_.push_back(node);
  }

  // The run that lists the volume cannot do this: its Events are dropped if any of its writes
  // fails, even one for another Node.
  void tell_of_success(const Placement& placement) {
    for (const Object& pod : placement.pods) {
      report_.note(pod, "SuccessfulAttachVolume",
                   fmt::format("AttachVolume.Attach succeeded for volume {} ",
                               quote(placement.volume.name)));
    }
  }

  // Pods of other namespaces are only counted, since their names are not this user's to know.
  void refuse_second_node(const std::string& node, const Placement& placement) {
    wait_for(placement, "another Node to give up");
    for (const Object& pod : placement.pods) {
      std::vector<std::string> neighbours;
      std::size_t strangers = 0;
      for (const std::string& other : occupied_) {
        for (const Object& user : all_.by_node.at(other).pods) {
          if (other == node) break;
          if (user.ns() == pod.ns()) {
            neighbours.emplace_back(user.name());
          } else {
            ++strangers;
          }
        }
      }
      std::vector<std::string> users;
      if (!neighbours.empty()) users.push_back("pod(s) " + join(neighbours, ", "));
      if (strangers > 0)
        users.push_back(fmt::format("{} pod(s) in different namespaces", strangers));
      report_.warn(pod, "FailedAttachVolume",
                   fmt::format("Multi-Attach error for volume {} Volume is already {}",
                               quote(placement.volume.name),
                               users.empty() ? "exclusively attached to one node and can't be "
                                               "attached to another"
                                             : "used by " + join(users, " and ")));
    }
  }

  // For a volume that no Pod needs on the Node, but that may still be mounted there.
  bool may_force(const std::string& node, const Placement& placement, Timestamp stranded_since) {
    if (placement.node && is_tainted_out_of_service(*placement.node)) return true;
    if (placement.node && (reports_ready(*placement.node) || settings_.disable_force_detach)) {
      wait_for(placement, fmt::format("Node {} to unmount", node));
      return false;
    }
    if (settings_.disable_force_detach) {
      wait_for(placement, fmt::format("Node {} to come back, or someone to delete the "
                                      "VolumeAttachment of",
                                      node));
      return false;
    }
    const Timestamp due = stranded_since + settings_.force_detach_timeout;
    if (now_ >= due) return true;
    wait_for(placement, fmt::format("Node {} to come back, or else after {} detaches", node,
                                    format_duration(settings_.force_detach_timeout)));
    report_.requeue_after(due - now_);
    return false;
  }

  void detach(const std::string& node, const Placement& placement) {
    if (placement.is_listed) {
      if (placement.is_in_use) {
        writes_.note(
            *placement.node, "ForcedDetach",
            fmt::format("Detaching {} although the Node has not unmounted it", all_.description));
      }
      return set_listed(*placement.node, false);
    }
    const Object& attachment = *placement.attachment;
    if (attachment.is_deleting()) {
      const auto error = VolumeAttachment(attachment).status().detach_error();
      return wait_for(
          placement,
          fmt::format("the driver {}{} to detach from Node {} the", csi_->driver,
                      error.exists() ? ", which says " + quote(error.message()) + "," : "", node));
    }
    if (placement.node && !placement.is_in_use) {
      writes_.require_none(resources::nodes(), Key("", node), "lists or uses the volume",
                           {node_lists_or_uses, unique_name_});
    } else {
      writes_.require_as_read(resources::nodes(), Key("", node), placement.node);
    }
    writes_.remove(attachment, {.propagation = ""});
  }

  void set_listed(const Object& node, bool is_listed) {
    const auto status = Node(node).status();
    std::vector<Value> volumes;
    for (const auto volume : status.volumes_attached()) {
      if (volume.name() != unique_name_) volumes.push_back(volume.value());
    }
    if (is_listed) volumes.push_back(Value::map({{"devicePath", ""}, {"name", unique_name_}}));
    rivals_ = std::max({rivals_, volumes.size(), status.volumes_in_use().size()});
    const Value list = volumes.empty() ? Value() : Value::array(std::move(volumes));
    writes_.patch(node, Value::map({{"status", Value::map({{"volumesAttached", list}})}}),
                  {.subresource = "status"});
  }

  // Each write to a Node fails all the others that are under way. If its volumes all tried again at
  // once, their failed runs would grow with the square of their number.
  Timestamp turn_after_conflict() const {
    const std::optional<Failure> failure = view_.last_failure();
    if (!failure || failure->verb != Write::Verb::update || failure->error.code() != 409)
      return remembered_time(memory_["turn"], now_);
    const std::size_t draw =
        std::hash<std::string>{}(unique_name_ + format_timestamp(now_, 6)) % (rivals_ + 1);
    return now_ + kTurnOnNode * static_cast<std::int64_t>(draw);
  }

  Key attachment_key(std::string_view node) const { return {"", csi_->attachment_name(node)}; }

  // `what` is followed by the volume. The Pods are named so that `explain` shows this for them.
  void wait_for(const Placement& placement, std::string what) {
    what.append(" ").append(all_.description);
    for (const Object& pod : placement.pods) what += fmt::format(" for Pod {}", pod.key().text());
    report_.waiting_for(std::move(what));
  }

  void warn_of_failure(const Placement& placement, std::string_view why) {
    for (const Object& pod : placement.pods) {
      report_.warn(pod, "FailedAttachVolume",
                   fmt::format("AttachVolume.Attach failed for volume {} : {}",
                               quote(placement.volume.name), why));
    }
  }

  const std::string unique_name_;
  const View& view_;
  const VolumeSettings& settings_;
  const std::optional<CsiVolume> csi_ = CsiVolume::of(unique_name_);
  const Timestamp now_ = view_.time();
  const Value memory_ = view_.remembered();
  const Placements all_ = Placements::of(unique_name_, memory_["nodes"], view_);
  // The Nodes that have the volume, or get it in this run.
  std::vector<std::string> occupied_;
  bool has_listed_ = false;
  std::size_t rivals_ = 0;
  std::vector<Member> nodes_;
  // The writes with their checks and Events, and all else.
  Plan writes_;
  Plan report_;
};

Result<Plan> warn_of_inline_volumes(const Object& pod, View& /*view*/) {
  Plan plan;
  for (const auto volume : types::core_v1::Pod(pod).spec().volumes()) {
    const std::string obstacle = mount_obstacle(volume.value(), attachable(volume, pod.ns()));
    if (obstacle.empty()) continue;
    plan.warn(pod, "UnsupportedVolumePlugin",
              fmt::format("volume {} {}", quote(volume.name()), obstacle));
  }
  return plan;
}

bool has_inline_volume(const Object& pod) {
  return std::ranges::any_of(types::core_v1::Pod(pod).spec().volumes(),
                             [](auto volume) { return plugin_of(volume.value()) != nullptr; });
}

}  // namespace

Result<Plan> reconcile_attachments(const Key& key, View& view, const VolumeSettings& settings) {
  return VolumeRun(key.name(), &view, &settings).plan();
}

std::vector<Controller> attach_detach_controllers(const VolumeSettings& settings) {
  return {
      {.name = "attachdetach",
       .reconcile = KeyReconciler(reconcile_attachments, settings),
       .triggers = placement_triggers(),
       // So many share one list of the VolumeAttachments.
       .concurrency = 64,
       .caches = placement_caches()},
      {.name = "attachdetach-inline",
       .resource = resources::pods(),
       .reconcile = ObjectReconciler(warn_of_inline_volumes),
       .wanted = has_inline_volume,
       .caches = {{.query = {.resource = resources::pods()}, .fields = inline_volume_fields()}}}};
}

}  // namespace keelson::controller_manager::volumes
