#include "apps/proxy/fleet/table/cells.h"

#include <algorithm>
#include <array>
#include <set>

#include "keelson/base/text.h"

#include "apps/proxy/fleet/table/field_path.h"

namespace keelson::proxy::fleet {
namespace {

Value condition_of(const Value& object, std::string_view type) {
  for (const Value& condition : object["status"]["conditions"].items()) {
    if (condition["type"] == type) return condition;
  }
  return {};
}

bool is_true(const Value& object, std::string_view type) {
  return condition_of(object, type)["status"] == "True";
}

bool is_going(const Value& object) { return !object["metadata"]["deletionTimestamp"].is_null(); }

bool is_sidecar(const Value& pod, const Value& container_name) {
  return std::ranges::any_of(pod["spec"]["initContainers"].items(), [&](const Value& each) {
    return each["name"] == container_name && each["restartPolicy"] == "Always";
  });
}

// Why a container waits or has ended; empty when it runs or does not say.
std::string trouble_of(const Value& container) {
  const Value& ended = container["state"]["terminated"];
  if (ended.is_null()) return text_of(container["state"]["waiting"]["reason"]);
  if (!ended["reason"].as_string().empty()) return text_of(ended["reason"]);
  if (ended["signal"].as_integer() != 0) return "Signal:" + text_of(ended["signal"]);
  return fmt::format("ExitCode:{}", ended["exitCode"].as_integer());
}

// How far a Pod's init containers have come.
struct Start {
  // Such as "Init:1/2". It is empty once they have all finished.
  std::string status;
  // The statuses of the containers that READY and RESTARTS are about.
  std::vector<Value> counted;
  bool shows_containers = true;
};

Start start_of(const Value& pod) {
  Start start;
  for (const Value& container : pod["status"]["initContainerStatuses"].items()) {
    start.counted.push_back(container);
    const Value& ended = container["state"]["terminated"];
    if (!ended.is_null() && ended["exitCode"].as_integer() == 0) continue;
    if (container["started"].as_bool() && is_sidecar(pod, container["name"])) continue;
    const std::string trouble = trouble_of(container);
    start.status = trouble.empty() || trouble == "PodInitializing"
                       ? fmt::format("Init:{}/{}", start.counted.size() - 1,
                                     pod["spec"]["initContainers"].size())
                       : "Init:" + trouble;
    break;
  }
  start.shows_containers = start.status.empty() || is_true(pod, "Initialized");
  if (!start.shows_containers) return start;
  std::erase_if(start.counted, [&](const Value& each) { return !is_sidecar(pod, each["name"]); });
  for (const Value& each : pod["status"]["containerStatuses"].items())
    start.counted.push_back(each);
  return start;
}

bool is_serving(const Value& container) {
  return container["ready"].as_bool() && container["state"].contains("running");
}

// The first container that is waiting or has ended gives the Pod its STATUS.
std::string status_by_containers(const Value& pod, std::string status) {
  const std::span<const Value> containers = pod["status"]["containerStatuses"].items();
  const auto troubled =
      std::ranges::find_if(containers, [](const Value& each) { return !trouble_of(each).empty(); });
  if (troubled != containers.end()) status = trouble_of(*troubled);
  if (status != "Completed") return status;
  const bool serves = std::ranges::any_of(containers, is_serving);
  if (serves && is_true(pod, "Ready")) return "Running";
  for (const Value& each : containers) {
    if (each["state"]["terminated"]["exitCode"].as_integer() != 0) return trouble_of(each);
  }
  return serves ? "NotReady" : status;
}

template <class Texts>
std::string joined_or_none(const Texts& texts) {
  return texts.empty() ? "<none>" : join(std::vector<std::string>(texts.begin(), texts.end()), ",");
}

}  // namespace

std::string short_duration(Duration duration) {
  struct Unit {
    Duration length;
    char letter;
  };
  struct Band {
    Duration below;
    Unit unit;
    Unit rest = {};
  };
  constexpr Unit kSecond{1s, 's'};
  constexpr Unit kMinute{1min, 'm'};
  constexpr Unit kHour{1h, 'h'};
  constexpr Unit kDay{24h, 'd'};
  constexpr Unit kYear{365 * 24h, 'y'};
  constexpr auto kBands = std::to_array<Band>({{2min, kSecond},
                                               {10min, kMinute, kSecond},
                                               {3h, kMinute},
                                               {8h, kHour, kMinute},
                                               {48h, kHour},
                                               {8 * kDay.length, kDay, kHour},
                                               {2 * kYear.length, kDay},
                                               {8 * kYear.length, kYear, kDay}});
  if (duration <= -2s) return "<invalid>";
  duration = std::max(duration, Duration());
  for (const auto& [below, unit, rest] : kBands) {
    if (duration >= below) continue;
    const std::string text = fmt::format("{}{}", duration / unit.length, unit.letter);
    const auto more = rest.length > 0s ? duration % unit.length / rest.length : 0;
    return more > 0 ? fmt::format("{}{}{}", text, more, rest.letter) : text;
  }
  return fmt::format("{}y", duration / kYear.length);
}

std::string age_of(const Value& time) {
  const Result<Timestamp> then = parse_timestamp(time.as_string());
  // For a time before 1970, the age could overflow a Duration.
  if (!then || *then < Timestamp()) return "<unknown>";
  return short_duration(std::chrono::system_clock::now() - *then);
}

std::string pod_ready(const Value& pod) {
  const auto sidecars =
      std::ranges::count_if(pod["spec"]["initContainers"].items(),
                            [](const Value& each) { return each["restartPolicy"] == "Always"; });
  return fmt::format("{}/{}", std::ranges::count_if(start_of(pod).counted, is_serving),
                     pod["spec"]["containers"].size() + static_cast<std::size_t>(sidecars));
}

std::string pod_status(const Value& pod) {
  const Value& phase = pod["status"]["phase"];
  const Value& reason = pod["status"]["reason"];
  if (is_going(pod) && reason == "NodeLost") return "Unknown";
  if (is_going(pod) && phase != "Succeeded" && phase != "Failed") return "Terminating";
  const Start start = start_of(pod);
  std::string status = text_of(reason.as_string().empty() ? phase : reason);
  if (condition_of(pod, "PodScheduled")["reason"] == "SchedulingGated") status = "SchedulingGated";
  if (!start.status.empty()) status = start.status;
  return start.shows_containers ? status_by_containers(pod, status) : status;
}

std::string pod_restarts(const Value& pod) {
  std::int64_t count = 0;
  Value latest;
  for (const Value& container : start_of(pod).counted) {
    count += container["restartCount"].as_integer();
    const Value& time = container["lastState"]["terminated"]["finishedAt"];
    if (time.as_string() > latest.as_string()) latest = time;
  }
  if (count == 0 || latest.is_null()) return std::to_string(count);
  return fmt::format("{} ({} ago)", count, age_of(latest));
}

std::string pod_readiness_gates(const Value& pod) {
  const std::span<const Value> gates = pod["spec"]["readinessGates"].items();
  const auto is_open = [&](const Value& gate) {
    return is_true(pod, gate["conditionType"].as_string());
  };
  return gates.empty() ? "<none>"
                       : fmt::format("{}/{}", std::ranges::count_if(gates, is_open), gates.size());
}

std::string node_status(const Value& node) {
  std::string status = is_true(node, "Ready") ? "Ready" : "NotReady";
  if (condition_of(node, "Ready").is_null()) status = "Unknown";
  return node["spec"]["unschedulable"].as_bool() ? status + ",SchedulingDisabled" : status;
}

std::string node_roles(const Value& node) {
  constexpr std::string_view kRole = "node-role.kubernetes.io/";
  std::set<std::string> roles;
  for (const Member& label : node["metadata"]["labels"].members()) {
    if (label.name().starts_with(kRole)) roles.emplace(label.name().substr(kRole.size()));
    if (label.name() == "kubernetes.io/role") roles.emplace(label.value.as_string());
  }
  roles.erase("");
  return joined_or_none(roles);
}

std::string balancer_addresses(const Value& object) {
  std::set<std::string> addresses;
  for (const Value& each : object["status"]["loadBalancer"]["ingress"].items()) {
    addresses.insert(text_of(each[each.contains("ip") ? "ip" : "hostname"]));
  }
  return addresses.empty() ? "" : joined_or_none(addresses);
}

std::string service_external_addresses(const Value& service) {
  const Value& spec = service["spec"];
  if (spec["type"] == "ExternalName") return text_of(spec["externalName"]);
  std::vector<std::string> addresses;
  if (std::string given = balancer_addresses(service); !given.empty())
    addresses.push_back(std::move(given));
  for (const Value& each : spec["externalIPs"].items()) addresses.push_back(text_of(each));
  return addresses.empty() && spec["type"] == "LoadBalancer" ? "<pending>"
                                                             : joined_or_none(addresses);
}

std::string service_ports(const Value& service) {
  std::vector<std::string> ports;
  for (const Value& port : service["spec"]["ports"].items()) {
    ports.push_back(fmt::format("{}{}{}/{}", text_of(port["port"]),
                                port.contains("nodePort") ? ":" : "", text_of(port["nodePort"]),
                                text_of(port["protocol"])));
  }
  return joined_or_none(ports);
}

std::string endpoints_addresses(const Value& endpoints) {
  constexpr std::size_t kShown = 3;
  std::vector<std::string> shown;
  std::size_t count = 0;
  for (const Value& subset : endpoints["subsets"].items()) {
    const Value ports = subset["ports"].size() > 0 ? subset["ports"] : Value::array({Value()});
    count += ports.size() * subset["addresses"].size();
    for (const Value& port : ports.items()) {
      for (const Value& address : subset["addresses"].items()) {
        if (shown.size() == kShown) break;
        const std::string ip = text_of(address["ip"]);
        const std::string host = ip.contains(':') ? "[" + ip + "]" : ip;
        shown.push_back(port.is_null() ? ip : host + ":" + text_of(port["port"]));
      }
    }
  }
  if (endpoints["subsets"].size() == 0) return "<none>";
  return join(shown, ",") + (count > kShown ? fmt::format(" + {} more...", count - kShown) : "");
}

std::string job_status(const Value& job) {
  for (const char* type : {"Complete", "Failed"}) {
    if (is_true(job, type)) return type;
  }
  if (is_going(job)) return "Terminating";
  for (const char* type : {"Suspended", "FailureTarget", "SuccessCriteriaMet"}) {
    if (is_true(job, type)) return type;
  }
  return "Running";
}

std::string job_completions(const Value& job) {
  const Value& spec = job["spec"];
  const std::string text = fmt::format("{}/{}", job["status"]["succeeded"].as_integer(),
                                       spec["completions"].as_integer(1));
  const bool is_pool = !spec.contains("completions") && spec["parallelism"].as_integer() > 1;
  return is_pool ? text + " of " + text_of(spec["parallelism"]) : text;
}

std::string job_duration(const Value& job) {
  const Result<Timestamp> start = parse_timestamp(job["status"]["startTime"].as_string());
  const Result<Timestamp> end = parse_timestamp(job["status"]["completionTime"].as_string());
  if (!start || *start < Timestamp()) return "";
  return end && *end >= *start ? short_duration(*end - *start) : age_of(job["status"]["startTime"]);
}

std::string access_modes(const Value& modes) {
  std::vector<std::string> letters;
  for (const auto& [mode, brief] :
       {std::pair("ReadWriteOnce", "RWO"), std::pair("ReadOnlyMany", "ROX"),
        std::pair("ReadWriteMany", "RWX"), std::pair("ReadWriteOncePod", "RWOP")}) {
    if (std::ranges::count(modes.items(), Value(mode)) > 0) letters.emplace_back(brief);
  }
  return join(letters, ",");
}

}  // namespace keelson::proxy::fleet
