#include "apps/proxy/fleet/table/columns.h"

#include <algorithm>

#include "keelson/api/selector.h"
#include "keelson/base/text.h"

#include "apps/proxy/fleet/table/cells.h"
#include "apps/proxy/fleet/table/field_path.h"

namespace keelson::proxy::fleet {
namespace {

using Columns = std::vector<Column>;
constexpr bool kWide = true;

Value first_at(const Value& object, std::string_view path) {
  const std::vector<Value> found = find_json_path(object, path);
  return found.empty() ? Value() : found.front();
}

// All that the JSONPath finds, joined by commas.
Cell texts(std::string path, std::string otherwise = "") {
  return [path = std::move(path), otherwise = std::move(otherwise)](const Value& object) {
    std::vector<std::string> found;
    for (const Value& each : find_json_path(object, path)) found.push_back(text_of(each));
    const std::string text = join(found, ",");
    return text.empty() ? otherwise : text;
  };
}

// `show` makes the cell from the first thing that the JSONPath finds.
Cell shown(std::string path, Cell show) {
  return [path = std::move(path), show = std::move(show)](const Value& object) {
    return show(first_at(object, path));
  };
}

Column number(std::string name, std::string path) {
  return {std::move(name),
          shown(std::move(path), [](const Value& found) { return found.as_integer(); }), false,
          "integer"};
}

Column tally(std::string name, std::string first, std::string second = "") {
  return {std::move(name),
          [first = std::move(first), second = std::move(second)](const Value& object) {
            return object[first].size() + object[second].size();
          },
          false, "integer"};
}

Column name_column() { return {"Name", texts(".metadata.name")}; }
Column age_column() { return {"Age", shown(".metadata.creationTimestamp", age_of)}; }

std::string labels_text(const Value& labels) {
  return labels.size() == 0 ? "<none>" : LabelSelector::from_labels(labels).text();
}

std::string selector_text(const Value& selector) {
  const std::string text = LabelSelector::from_value(selector).value_or(LabelSelector()).text();
  return text.empty() ? "<none>" : text;
}

std::string ready_replicas(const Value& object) {
  return fmt::format("{}/{}", object["status"]["readyReplicas"].as_integer(),
                     object["spec"]["replicas"].as_integer());
}

std::string phase_or_terminating(const Value& object) {
  return object["metadata"].contains("deletionTimestamp") ? "Terminating"
                                                          : text_of(object["status"]["phase"]);
}

// Adds the columns that every kind with a Pod template ends with.
Columns workload(Columns columns, const std::string& spec = ".spec", bool shows_selector = true) {
  columns.push_back(age_column());
  columns.push_back({"Containers", texts(spec + ".template.spec.containers[*].name"), kWide});
  columns.push_back({"Images", texts(spec + ".template.spec.containers[*].image"), kWide});
  if (shows_selector)
    columns.push_back({"Selector", shown(spec + ".selector", selector_text), kWide});
  return columns;
}

Columns pod_columns() {
  return {{"Ready", pod_ready},
          {"Status", pod_status},
          {"Restarts", pod_restarts},
          age_column(),
          {"IP", texts(".status.podIP", "<none>"), kWide},
          {"Node", texts(".spec.nodeName", "<none>"), kWide},
          {"Nominated Node", texts(".status.nominatedNodeName", "<none>"), kWide},
          {"Readiness Gates", pod_readiness_gates, kWide}};
}

Columns node_columns() {
  const auto address = [](std::string_view type) {
    return shown(fmt::format(R"(.status.addresses[?(@.type=="{}")].address)", type),
                 [](const Value& found) { return found.is_null() ? "<none>" : found; });
  };
  return {
      {"Status", node_status},
      {"Roles", node_roles},
      age_column(),
      {"Version", texts(".status.nodeInfo.kubeletVersion")},
      {"Internal-IP", address("InternalIP"), kWide},
      {"External-IP", address("ExternalIP"), kWide},
      {"OS-Image", texts(".status.nodeInfo.osImage", "<unknown>"), kWide},
      {"Kernel-Version", texts(".status.nodeInfo.kernelVersion", "<unknown>"), kWide},
      {"Container-Runtime", texts(".status.nodeInfo.containerRuntimeVersion", "<unknown>"), kWide}};
}

Columns service_columns() {
  return {{"Type", texts(".spec.type")},
          {"Cluster-IP", texts(".spec.clusterIP", "<none>")},
          {"External-IP", service_external_addresses},
          {"Port(s)", service_ports},
          age_column(),
          {"Selector", shown(".spec.selector", labels_text), kWide}};
}

Columns ingress_columns() {
  return {{"Class", texts(".spec.ingressClassName", "<none>")},
          {"Hosts", texts(".spec.rules[*].host", "*")},
          {"Address", balancer_addresses},
          {"Ports",
           shown(".spec.tls", [](const Value& tls) { return tls.size() > 0 ? "80, 443" : "80"; })},
          age_column()};
}

Columns claim_columns() {
  return {{"Status", phase_or_terminating},
          {"Volume", texts(".spec.volumeName")},
          {"Capacity", texts(".status.capacity.storage")},
          {"Access Modes", shown(".status.accessModes", access_modes)},
          {"StorageClass", texts(".spec.storageClassName")},
          {"VolumeAttributesClass", texts(".spec.volumeAttributesClassName", "<unset>")},
          age_column(),
          {"VolumeMode", texts(".spec.volumeMode", "<unset>"), kWide}};
}

Columns volume_columns() {
  const auto claim = [](const Value& reference) {
    return reference.is_null() ? ""
                               : text_of(reference["namespace"]) + "/" + text_of(reference["name"]);
  };
  return {{"Capacity", texts(".spec.capacity.storage")},
          {"Access Modes", shown(".spec.accessModes", access_modes)},
          {"Reclaim Policy", texts(".spec.persistentVolumeReclaimPolicy")},
          {"Status", phase_or_terminating},
          {"Claim", shown(".spec.claimRef", claim)},
          {"StorageClass", texts(".spec.storageClassName")},
          {"VolumeAttributesClass", texts(".spec.volumeAttributesClassName", "<unset>")},
          {"Reason", texts(".status.reason")},
          age_column(),
          {"VolumeMode", texts(".spec.volumeMode", "<unset>"), kWide}};
}

Columns daemon_set_columns() {
  return workload({number("Desired", ".status.desiredNumberScheduled"),
                   number("Current", ".status.currentNumberScheduled"),
                   number("Ready", ".status.numberReady"),
                   number("Up-to-date", ".status.updatedNumberScheduled"),
                   number("Available", ".status.numberAvailable"),
                   {"Node Selector", shown(".spec.template.spec.nodeSelector", labels_text)}});
}

Columns cron_job_columns() {
  return workload(
      {{"Schedule", texts(".spec.schedule")},
       {"Timezone", texts(".spec.timeZone", "<none>")},
       {"Suspend",
        shown(".spec.suspend", [](const Value& is) { return is.as_bool() ? "True" : "False"; })},
       {"Active", shown(".status.active", [](const Value& jobs) { return jobs.size(); }), false,
        "integer"},
       {"Last Schedule",
        shown(".status.lastScheduleTime",
              [](const Value& time) { return time.is_null() ? "<none>" : age_of(time); })}},
      ".spec.jobTemplate.spec");
}

Columns event_columns() {
  const auto last_seen = [](const Value& event) {
    for (const char* path : {".series.lastObservedTime", ".lastTimestamp", ".firstTimestamp"}) {
      if (const Value time = first_at(event, path); !time.is_null()) return age_of(time);
    }
    return age_of(event["eventTime"]);
  };
  const auto subject = [](const Value& about) {
    return to_lower(about["kind"].as_string()) + (about.contains("name") ? "/" : "") +
           text_of(about["name"]);
  };
  return {{"Last Seen", last_seen},
          {"Type", texts(".type")},
          {"Reason", texts(".reason")},
          {"Object", shown(".involvedObject", subject)},
          {"Message",
           shown(".message", [](const Value& text) { return Value(trim(text.as_string())); })},
          {"Name", texts(".metadata.name"), kWide}};
}

Columns built_in_columns(std::string_view name) {
  if (name == "pods") return pod_columns();
  if (name == "nodes") return node_columns();
  if (name == "services") return service_columns();
  if (name == "ingresses.networking.k8s.io") return ingress_columns();
  if (name == "persistentvolumeclaims") return claim_columns();
  if (name == "persistentvolumes") return volume_columns();
  if (name == "daemonsets.apps") return daemon_set_columns();
  if (name == "cronjobs.batch") return cron_job_columns();
  if (name == "namespaces") return {{"Status", texts(".status.phase")}, age_column()};
  if (name == "configmaps") return {tally("Data", "data", "binaryData"), age_column()};
  if (name == "secrets") return {{"Type", texts(".type")}, tally("Data", "data"), age_column()};
  if (name == "serviceaccounts") return {tally("Secrets", "secrets"), age_column()};
  if (name == "endpoints") return {{"Endpoints", endpoints_addresses}, age_column()};
  if (name == "statefulsets.apps") return workload({{"Ready", ready_replicas}}, ".spec", false);
  if (name == "deployments.apps") {
    return workload({{"Ready", ready_replicas},
                     number("Up-to-date", ".status.updatedReplicas"),
                     number("Available", ".status.availableReplicas")});
  }
  if (name == "replicasets.apps") {
    return workload({number("Desired", ".spec.replicas"), number("Current", ".status.replicas"),
                     number("Ready", ".status.readyReplicas")});
  }
  if (name == "jobs.batch") {
    return workload(
        {{"Status", job_status}, {"Completions", job_completions}, {"Duration", job_duration}});
  }
  return {age_column()};
}

Column printer_column(const Value& definition) {
  const std::string type = text_of(definition["type"]);
  const auto show = [type](const Value& found) -> Value {
    if (found.is_null()) return {};
    if (type == "date") return age_of(found);
    if (type == "string") return text_of(found);
    if (type == "boolean") return found.is_bool() ? found : Value();
    return found.is_number() ? found : Value();
  };
  return {text_of(definition["name"]), shown(text_of(definition["jsonPath"]), show),
          definition["priority"].as_integer() > 0, type};
}

}  // namespace

std::vector<Column> columns_of(const Resource& resource, const Value& printer_columns) {
  if (resource.qualified_name() == "events") return event_columns();
  Columns columns(printer_columns.items().size());
  std::ranges::transform(printer_columns.items(), columns.begin(), printer_column);
  if (columns.empty()) columns = built_in_columns(resource.qualified_name());
  columns.insert(columns.begin(), name_column());
  return columns;
}

}  // namespace keelson::proxy::fleet
