#include "apps/policy/engine/pod_security/checks.h"

#include <algorithm>
#include <array>
#include <set>

namespace keelson::policy {
namespace {

using WordList = std::initializer_list<std::string_view>;

bool is_among(std::string_view word, WordList words) {
  return std::ranges::find(words, word) != words.end();
}

// From 1.25 the Linux-only restrictions leave Windows Pods alone.
bool is_exempt_as_windows(const PodInspection& pod) {
  const PodField os = pod.spec()["os"];
  return pod.since(25) && os["name"].text() == "windows";
}

// From 1.35 some restrictions leave a Pod alone when its root is not the host's.
bool is_exempt_in_user_namespace(const PodInspection& pod) {
  return pod.since(35) && pod.spec()["hostUsers"].flag() == false;
}

// The strings of `list` that are not `allowed`, sorted, each once.
Value words_outside(const PodField& list, WordList allowed) {
  std::set<std::string_view> words;
  for (const PodField& item : list.items()) {
    if (!is_among(item.text(), allowed)) words.insert(item.text());
  }
  return Value::array(std::vector<Value>(words.begin(), words.end()));
}

void forbid_true(PodInspection& pod, const PodField& field) {
  if (field.flag() == true) pod.forbid(field);
}

void forbid_unconfined(PodInspection& pod, std::string_view profile_name) {
  for (const PodField& context : pod.contexts()) {
    const PodField profile = context[profile_name];
    const PodField type = profile["type"];
    if (profile.is_set() && !is_among(type.text(), {"RuntimeDefault", "Localhost"})) {
      pod.forbid(type);
    }
  }
}

void forbid_added_capabilities(PodInspection& pod, WordList allowed) {
  for (const PodField& context : pod.container_contexts()) {
    const PodField capabilities = context["capabilities"];
    const PodField added = capabilities["add"];
    if (!added.is_set()) continue;
    if (Value extra = words_outside(added, allowed); extra.size() > 0) {
      pod.forbid(added, std::move(extra));
    }
  }
}

void check_privilege_escalation(PodInspection& pod) {
  if (is_exempt_as_windows(pod)) return;
  for (const PodField& context : pod.container_contexts()) {
    const PodField allow = context["allowPrivilegeEscalation"];
    if (!context.is_set()) {
      pod.require(allow);
    } else if (allow.flag() != false) {
      pod.forbid(allow, allow.is_set() ? allow.value() : "nil");
    }
  }
}

void check_app_armor(PodInspection& pod) {
  forbid_unconfined(pod, "appArmorProfile");
  for (const Member& annotation : pod.annotations().members()) {
    const std::string_view profile = annotation.value.as_string();
    if (annotation.name().starts_with("container.apparmor.security.beta.kubernetes.io/") &&
        !is_among(profile, {"", "runtime/default"}) && !profile.starts_with("localhost/")) {
      pod.forbid_annotation(annotation);
    }
  }
}

void check_default_capabilities(PodInspection& pod) {
  forbid_added_capabilities(
      pod, {"AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "MKNOD",
            "NET_BIND_SERVICE", "SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT"});
}

void check_dropped_capabilities(PodInspection& pod) {
  if (is_exempt_as_windows(pod)) return;
  for (const PodField& context : pod.container_contexts()) {
    const PodField capabilities = context["capabilities"];
    const PodField dropped = capabilities["drop"];
    const std::span<const Value> names = dropped.value().items();
    if (names.empty()) {
      pod.require(dropped);
    } else if (std::ranges::find(names, Value("ALL")) == names.end()) {
      pod.forbid(dropped, words_outside(dropped, {}));
    }
  }
  forbid_added_capabilities(pod, {"NET_BIND_SERVICE"});
}

void check_host_namespaces(PodInspection& pod) {
  for (const std::string_view name : {"hostNetwork", "hostPID", "hostIPC"}) {
    forbid_true(pod, pod.spec()[name]);
  }
}

void check_host_paths(PodInspection& pod) {
  const PodField volumes = pod.spec()["volumes"];
  for (const PodField& volume : volumes.items()) {
    const PodField source = volume["hostPath"];
    if (source.is_set()) pod.forbid(source, source["path"].text());
  }
}

void check_host_ports(PodInspection& pod) {
  for (const PodField& container : pod.containers()) {
    const PodField ports = container["ports"];
    for (const PodField& port : ports.items()) {
      if (port["hostPort"].number().value_or(0) != 0) pod.forbid(port["hostPort"]);
    }
  }
}

void check_probe_hosts(PodInspection& pod) {
  for (const PodField& container : pod.containers()) {
    const PodField lifecycle = container["lifecycle"];
    for (const PodField& handler :
         {container["livenessProbe"], container["readinessProbe"], container["startupProbe"],
          lifecycle["postStart"], lifecycle["preStop"]}) {
      for (const PodField& action : {handler["httpGet"], handler["tcpSocket"]}) {
        if (!action["host"].text().empty()) pod.forbid(action["host"]);
      }
    }
  }
}

void check_privileged(PodInspection& pod) {
  for (const PodField& context : pod.container_contexts()) forbid_true(pod, context["privileged"]);
}

void forbid_proc_mounts(PodInspection& pod) {
  for (const PodField& context : pod.container_contexts()) {
    const PodField mount = context["procMount"];
    if (mount.is_set() && mount.text() != "Default") pod.forbid(mount);
  }
}

void check_proc_mount(PodInspection& pod) {
  if (!is_exempt_in_user_namespace(pod)) forbid_proc_mounts(pod);
}

// The restricted level forbids again what the baseline allows in a user namespace.
void check_restricted_proc_mount(PodInspection& pod) {
  if (is_exempt_in_user_namespace(pod)) forbid_proc_mounts(pod);
}

void check_volume_types(PodInspection& pod) {
  const PodField volumes = pod.spec()["volumes"];
  for (const PodField& volume : volumes.items()) {
    std::string_view source = "unknown";
    bool allowed = false;
    for (const Member& member : volume.value().members()) {
      if (member.name() == "name" || member.value.is_null()) continue;
      source = member.name();
      allowed =
          allowed || is_among(source, {"configMap", "csi", "downwardAPI", "emptyDir", "ephemeral",
                                       "image", "persistentVolumeClaim", "projected", "secret"});
    }
    if (!allowed) pod.forbid(volume[source], {});
  }
}

void check_non_root(PodInspection& pod) {
  if (is_exempt_in_user_namespace(pod)) return;
  for (const PodField& context : pod.contexts()) {
    if (context["runAsNonRoot"].flag() == false) pod.forbid(context["runAsNonRoot"]);
  }
  if (pod.pod_context()["runAsNonRoot"].flag() == true) return;
  for (const PodField& context : pod.container_contexts()) {
    if (!context["runAsNonRoot"].is_set()) pod.require(context["runAsNonRoot"]);
  }
}

void check_root_user(PodInspection& pod) {
  if (is_exempt_in_user_namespace(pod)) return;
  for (const PodField& context : pod.contexts()) {
    if (context["runAsUser"].number() == 0) pod.forbid(context["runAsUser"]);
  }
}

void check_se_linux(PodInspection& pod) {
  for (const PodField& context : pod.contexts()) {
    const PodField options = context["seLinuxOptions"];
    const std::string_view type = options["type"].text();
    if (!is_among(type, {"", "container_t", "container_init_t", "container_kvm_t"}) &&
        (type != "container_engine_t" || !pod.since(31))) {
      pod.forbid(options["type"]);
    }
    for (const PodField& field : {options["user"], options["role"]}) {
      if (!field.text().empty()) pod.forbid(field);
    }
  }
}

void check_seccomp_annotation(PodInspection& pod, std::string_view name) {
  const Value* profile = pod.annotations().find(name);
  if (profile != nullptr &&
      !is_among(profile->as_string(), {"runtime/default", "docker/default"}) &&
      !profile->as_string().starts_with("localhost/")) {
    pod.forbid_annotation({name, *profile});
  }
}

void check_seccomp_confined(PodInspection& pod) {
  if (pod.since(19)) {
    forbid_unconfined(pod, "seccompProfile");
    return;
  }
  check_seccomp_annotation(pod, "seccomp.security.alpha.kubernetes.io/pod");
  for (const PodField& container : pod.containers()) {
    check_seccomp_annotation(pod, fmt::format("container.seccomp.security.alpha.kubernetes.io/{}",
                                              container["name"].text()));
  }
}

void check_seccomp_chosen(PodInspection& pod) {
  if (is_exempt_as_windows(pod)) return;
  forbid_unconfined(pod, "seccompProfile");
  if (pod.has_violations() || pod.pod_context()["seccompProfile"].is_set()) return;
  for (const PodField& context : pod.container_contexts()) {
    const PodField profile = context["seccompProfile"];
    if (!profile.is_set()) pod.require(profile["type"]);
  }
}

struct SafeSysctl {
  std::string_view name;
  int since = 0;
};
constexpr auto kSafeSysctls = std::to_array<SafeSysctl>({
    {"kernel.shm_rmid_forced"},
    {"net.ipv4.ip_local_port_range"},
    {"net.ipv4.ip_local_reserved_ports", 27},
    {"net.ipv4.ip_unprivileged_port_start"},
    {"net.ipv4.ping_group_range"},
    {"net.ipv4.tcp_fin_timeout", 29},
    {"net.ipv4.tcp_keepalive_intvl", 29},
    {"net.ipv4.tcp_keepalive_probes", 29},
    {"net.ipv4.tcp_keepalive_time", 29},
    {"net.ipv4.tcp_notsent_lowat", 37},
    {"net.ipv4.tcp_rmem", 32},
    {"net.ipv4.tcp_slow_start_after_idle", 37},
    {"net.ipv4.tcp_syncookies"},
    {"net.ipv4.tcp_wmem", 32},
});

void check_sysctls(PodInspection& pod) {
  const PodField sysctls = pod.pod_context()["sysctls"];
  for (const PodField& sysctl : sysctls.items()) {
    const PodField name = sysctl["name"];
    const auto* safe = std::ranges::find(kSafeSysctls, name.text(), &SafeSysctl::name);
    if (safe == kSafeSysctls.end() || !pod.since(safe->since)) pod.forbid(name);
  }
}

void check_host_process(PodInspection& pod) {
  for (const PodField& context : pod.contexts()) {
    const PodField options = context["windowsOptions"];
    forbid_true(pod, options["hostProcess"]);
  }
}

// As in Kyverno, an older version changes what a check allows, but drops no check.
constexpr auto kPodChecks = std::to_array<PodCheck>({
    {"allowPrivilegeEscalation", "Privilege Escalation", "allowPrivilegeEscalation != false",
     check_privilege_escalation, true},
    {"appArmorProfile", "AppArmor", "forbidden AppArmor profile", check_app_armor},
    {"capabilities_baseline", "Capabilities", "non-default capabilities",
     check_default_capabilities},
    {"capabilities_restricted", "Capabilities", "unrestricted capabilities",
     check_dropped_capabilities, true},
    {"hostNamespaces", "Host Namespaces", "host namespaces", check_host_namespaces},
    {"hostPathVolumes", "HostPath Volumes", "hostPath volumes", check_host_paths},
    {"hostPorts", "Host Ports", "hostPort", check_host_ports},
    {"hostProbesAndHostLifecycle", "Host Probes / Lifecycle Hooks", "probe or lifecycle host",
     check_probe_hosts},
    {"privileged", "Privileged Containers", "privileged", check_privileged},
    {"procMount", "/proc Mount Type", "procMount", check_proc_mount},
    {"procMount_restricted", "/proc Mount Type", "procMount", check_restricted_proc_mount, true},
    {"restrictedVolumes", "Volume Types", "restricted volume types", check_volume_types, true},
    {"runAsNonRoot", "Running as Non-root", "runAsNonRoot != true", check_non_root, true},
    {"runAsUser", "Running as Non-root user", "runAsUser=0", check_root_user, true},
    {"seLinuxOptions", "SELinux", "seLinuxOptions", check_se_linux},
    {"seccompProfile_baseline", "Seccomp", "seccompProfile", check_seccomp_confined},
    {"seccompProfile_restricted", "Seccomp", "seccompProfile", check_seccomp_chosen, true},
    {"sysctls", "Sysctls", "forbidden sysctls", check_sysctls},
    {"windowsHostProcess", "HostProcess", "hostProcess", check_host_process},
});

}  // namespace

std::span<const PodCheck> pod_checks() { return kPodChecks; }

}  // namespace keelson::policy
