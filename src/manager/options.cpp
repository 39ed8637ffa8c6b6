#include "src/manager/options.h"

#include "keelson/api/names.h"
#include "keelson/base/log.h"
#include "keelson/base/text.h"

namespace keelson {
namespace {

Result<log::Level> parse_level(std::string_view text) {
  const std::string name = to_lower(trim(text));
  if (name == "trace" || name == "debug") return log::Level::debug;
  if (name == "info") return log::Level::info;
  if (name == "warn" || name == "warning") return log::Level::warning;
  if (name == "error" || name == "fatal" || name == "panic") return log::Level::error;
  return fail("--log-level {} is not debug, info, warn or error", quote(text));
}

Result<log::Format> parse_format(std::string_view text) {
  const std::string name = to_lower(trim(text));
  if (name == "plain" || name == "text") return log::Format::plain;
  if (name == "json") return log::Format::json;
  return fail("--log-format {} is not plain or json", quote(text));
}

Result<> check_election(const ManagerOptions& options) {
  if (options.retry_period <= 0s || options.renew_deadline <= options.retry_period ||
      options.lease_duration <= options.renew_deadline) {
    return fail(
        "--leader-elect-lease-duration ({}) must exceed --leader-elect-renew-deadline ({}), and "
        "that a positive --leader-elect-retry-period ({})",
        format_duration(options.lease_duration), format_duration(options.renew_deadline),
        format_duration(options.retry_period));
  }
  if (!options.leader_elect_name.empty() && !is_dns_subdomain(options.leader_elect_name)) {
    return fail("--leader-elect-resource-name {} is not a valid name",
                quote(options.leader_elect_name));
  }
  if (!options.leader_elect_namespace.empty() && !is_dns_label(options.leader_elect_namespace)) {
    return fail("--leader-elect-resource-namespace {} is not a valid namespace",
                quote(options.leader_elect_namespace));
  }
  return {};
}

}  // namespace

std::vector<Flag> ManagerOptions::process_flags() {
  return {
      {"kubeconfig", &kubeconfig,
       "Path of a kubeconfig; else $KUBECONFIG, the Pod's ServiceAccount or ~/.kube/config"},
      {"context", &context, "The kubeconfig's context, when not its current one"},
      {"status-addr", &status_addr,
       "Where to serve /healthz, /readyz and /metrics; empty for nowhere"},
      {"log-level", &log_level, "debug, info, warn or error"},
      {"log-format", &log_format, "plain or json"},
      {"watch-failure-timeout", &watch_failure_timeout,
       "How long a watch may be broken before /readyz fails"},
      {"watch-patience", &watch_failure_timeout, "An earlier name of --watch-failure-timeout"},
      {"shutdown-timeout", &shutdown_timeout, "How long work in hand may take after SIGTERM"},
  };
}

std::vector<Flag> ManagerOptions::flags() {
  std::vector<Flag> all = process_flags();
  all.insert(
      all.end(),
      {
          {"dry-run", &dry_run, "Print what would be written, and write nothing"},
          {"once", &once, "Exit once there is nothing left to do"},
          {"resync-period", &resync_period, "How often to check everything again; 0 for never"},
          {"leader-elect", &leader_elect, "Write only while holding a Lease"},
          {"leader-elect-resource-name", &leader_elect_name,
           "The Lease's name; else the program's"},
          {"leader-elect-resource-namespace", &leader_elect_namespace,
           "The Lease's namespace; else the Pod's or the context's"},
          {"leader-elect-lease-duration", &lease_duration,
           "How long a standby waits for a silent leader"},
          {"leader-elect-renew-deadline", &renew_deadline,
           "How long a leader goes on without renewing"},
          {"leader-elect-retry-period", &retry_period, "How often to renew, or try for, the Lease"},
      });
  return all;
}

Result<> manager::adopt(const ManagerOptions& options) {
  KEELSON_TRY(const log::Level level, parse_level(options.log_level));
  KEELSON_TRY(const log::Format format, parse_format(options.log_format));
  for (const auto& [flag, duration] :
       {std::pair("resync-period", options.resync_period),
        std::pair("watch-failure-timeout", options.watch_failure_timeout),
        std::pair("shutdown-timeout", options.shutdown_timeout)}) {
    if (duration < 0s || duration > 24h * 365 * 100) {
      return fail("--{} {} is not between 0 and a hundred years", flag, format_duration(duration));
    }
  }
  if (options.leader_elect) KEELSON_CHECK(check_election(options));
  log::configure(level, format);
  return {};
}

}  // namespace keelson
