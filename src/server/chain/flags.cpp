#include "keelson/server/chain.h"

namespace keelson {

std::vector<Flag> ChainOptions::flags() {
  std::vector<Flag> all = {
      {"request-timeout", &request_timeout,
       "How long any request but a watch, log or tunnel may take"},
      {.name = "cors-allowed-origins",
       .target = &cors_allowed_origins,
       .help = "Regular expressions for the web pages that may call",
       .split_at_commas = true},
      {"anonymous-auth", &anonymous_auth,
       "Take a request without credentials as system:anonymous's"},
      {"max-requests-inflight", &max_reads_in_flight, "The most reads at once; 0 for no limit"},
      {"max-mutating-requests-inflight", &max_writes_in_flight,
       "The most writes at once; 0 for no limit"},
      {"authentication-token-webhook-cache-ttl", &access.token_lifetime,
       "How long a TokenReview is believed"},
      {"authorization-webhook-cache-authorized-ttl", &access.allow_lifetime,
       "How long a permission is believed"},
      {"authorization-webhook-cache-unauthorized-ttl", &access.deny_lifetime,
       "How long a refusal is believed"},
      {"constrained-impersonation", &constrained_impersonation,
       "Whether the cluster has that feature: true, false, or auto for 1.36 and later"},
  };
  for (Flag& flag : front_proxy.flags()) all.push_back(std::move(flag));
  return all;
}

std::vector<Flag> audit::Options::flags() {
  std::vector<Flag> all = {
      {"audit-policy-file", &policy_file, "An audit.k8s.io/v1 Policy"},
      {"audit-log-path", &log_path, "The file for audit events; - for standard output"},
      {"audit-log-format", &log_format, "json"},
      {"audit-log-maxsize", &log_max_megabytes,
       "Megabytes at which the file is rotated; 0 for 100"},
      {"audit-log-maxbackup", &log_max_backups, "How many rotated files to keep; 0 for all"},
      {"audit-log-maxage", &log_max_days, "Days to keep a rotated file; 0 for ever"},
      {"audit-log-compress", &log_compress, "Compress rotated files with gzip"},
      {"audit-webhook-config-file", &webhook_config_file,
       "A kubeconfig whose server receives audit events"},
      {"audit-webhook-initial-backoff", &webhook_initial_backoff,
       "The wait before a failed batch is sent again"},
  };
  for (const auto& [backend, delivery] : {std::pair("log", &log), std::pair("webhook", &webhook)}) {
    const std::string start = fmt::format("audit-{}-", backend);
    all.insert(
        all.end(),
        {
            {start + "mode", &delivery->mode, "blocking, blocking-strict or batch"},
            {start + "batch-buffer-size", &delivery->buffer_size,
             "How many events may wait in batch mode"},
            {start + "batch-max-size", &delivery->max_batch_size, "The most events in a batch"},
            {start + "batch-max-wait", &delivery->max_batch_wait, "How long a batch waits to fill"},
            {start + "truncate-enabled", &delivery->truncate,
             "Leave the bodies out of large events"},
            {start + "truncate-max-event-size", &delivery->max_event_bytes,
             "The bytes past which an event is large"},
        });
  }
  return all;
}

}  // namespace keelson
