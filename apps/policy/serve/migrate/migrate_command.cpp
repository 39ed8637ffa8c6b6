#include "apps/policy/serve/migrate/migrate_command.h"

#include <algorithm>
#include <cstdio>
#include <memory>

#include "keelson/api/names.h"
#include "keelson/async/loop.h"
#include "keelson/base/text.h"

#include "apps/policy/serve/deleting/takeover.h"
#include "apps/policy/serve/migrate/assessment.h"
#include "apps/policy/serve/status/access_reviews.h"

namespace keelson::policy::serve {
namespace {

struct MigrateOptions {
  std::string kubeconfig;
  std::string context;
  std::string ns = "kyverno";
  std::set<std::string> serve_flags;
};

// Once keelson is installed, the API server can tell exactly what its account lacks.
Task<Result<>> check_installed_rights(Client client, std::string ns, Assessment* assessment) {
  const Result<Object> account =
      co_await client.get(resources::service_accounts(), Key(ns, kProgramName));
  if (!account) co_return account.error().code() == 404 ? Result<>() : account.error();
  AccessReviews reviews(client, service_account_user(ns, kProgramName));
  for (const Assessment::Runnable& policy : assessment->policies) {
    KEELSON_CO_CHECK(co_await reviews.ask(policy.needs));
    for (const Need::Purpose purpose : {Need::Purpose::rules, Need::Purpose::reports}) {
      const std::string lacking = describe_needs(reviews.lacking(policy.needs), purpose);
      if (lacking.empty()) continue;
      const bool stops = purpose == Need::Purpose::rules;
      (stops ? assessment->stops : assessment->differences)
          .push_back(fmt::format("{} {}, as keelson may not {}", policy.name,
                                 stops ? "does not work" : "lacks reports", lacking));
    }
  }
  co_return {};
}

// Finds the policies that only a lack of rights has kept from deleting.
Task<Result<>> check_idle_deletions(Client client, std::string ns, Assessment* assessment) {
  KEELSON_CO_TRY(const std::optional<UserInfo> account, co_await find_cleanup_account(client, ns));
  if (!account) co_return {};
  AccessReviews reviews(client, account);
  for (const Assessment::Runnable& policy : assessment->policies) {
    if (!policy.name.contains("DeletingPolicy ") && !policy.name.contains("CleanupPolicy "))
      continue;
    KEELSON_CO_CHECK(co_await reviews.ask(policy.needs));
    const std::string lacking = describe_needs(reviews.lacking(policy.needs), Need::Purpose::rules);
    if (lacking.empty()) continue;
    assessment->differences.push_back(
        fmt::format("{} may BEGIN TO DELETE once Kyverno is uninstalled, whose cleanup controller "
                    "may not {}",
                    policy.name, lacking));
  }
  co_return {};
}

Task<Result<Assessment>> assess_cluster(MigrateOptions options) {
  if (!is_dns_label(options.ns))
    co_return fail("--namespace {} is not a valid namespace", quote(options.ns));
  KEELSON_CO_TRY(ClusterConfig config,
                 ClusterConfig::load_as_kubectl(options.kubeconfig, options.context));
  KEELSON_CO_TRY(const Client client, Client::make(std::move(config)));
  KEELSON_CO_TRY(const Installation installation, co_await read_installation(client, options.ns));
  if (installation.deployments.empty() && installation.documents.empty()) {
    co_return fail(
        "the cluster has no policies, and no Kyverno in the namespace {}: name its namespace with "
        "--namespace",
        options.ns);
  }
  Assessment assessment = assess(installation, options.serve_flags);
  KEELSON_CO_CHECK(co_await check_installed_rights(client, options.ns, &assessment));
  KEELSON_CO_CHECK(co_await check_idle_deletions(client, options.ns, &assessment));
  co_return assessment;
}

}  // namespace

Command migrate_command(const Command& serve) {
  const auto options = std::make_shared<MigrateOptions>();
  for (const Flag& flag : serve.flags) options->serve_flags.insert(flag.name);
  return {
      .name = "migrate",
      .summary = "List what would differ without Kyverno, with the chart values that keep it",
      .examples =
          "  keelson policy migrate > values.yaml\n\nIt writes nothing to the cluster, and exits "
          "with 1 if anything would stop being enforced.",
      .flags = {{"namespace", &options->ns, "Kyverno's namespace, where keelson will run too", 'n'},
                {"kubeconfig", &options->kubeconfig, "Path of a kubeconfig; else as for kubectl"},
                {"context", &options->context,
                 "The kubeconfig's context, when not its current one"}},
      .run = [options](const std::vector<std::string>& /*arguments*/) -> Result<int> {
        Loop loop;
        KEELSON_TRY(const Assessment assessment, loop.run(assess_cluster(*options)));
        std::fputs(assessment.report().c_str(), stdout);
        if (assessment.stops.empty()) return 0;
        return fail("something would stop being enforced; the output lists {} such findings",
                    assessment.stops.size());
      }};
}

}  // namespace keelson::policy::serve
