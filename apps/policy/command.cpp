#include "apps/policy/command.h"

#include "apps/policy/apply_command.h"
#include "apps/policy/jp_command.h"
#include "apps/policy/log_flags.h"
#include "apps/policy/serve/command.h"
#include "apps/policy/serve/migrate/migrate_command.h"
#include "apps/policy/test_command.h"
#include "apps/policy/verify_bundle_command.h"

namespace keelson::policy {

Command command() {
  return {
      .name = "policy",
      .summary = "Run Kyverno's policies",
      .examples =
          "keelson policy apply policy.yaml --resource pod.yaml\n"
          "keelson policy test .\n"
          "keelson policy serve --leader-elect",
      .subcommands = {with_log_flags(apply_command()), with_log_flags(test_command()),
                      with_log_flags(jp_command()), verify_bundle_command(), serve::serve_command(),
                      serve::crds_command(), serve::migrate_command(serve::serve_command())},
  };
}

}  // namespace keelson::policy
