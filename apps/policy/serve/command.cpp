#include "apps/policy/serve/command.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <memory>

#include "keelson/api/names.h"
#include "keelson/async/coalescing.h"
#include "keelson/base/log.h"
#include "keelson/base/text.h"
#include "keelson/manager/manager.h"

#include "apps/policy/registry/images.h"
#include "apps/policy/serve/admission/review_thread.h"
#include "apps/policy/serve/admission_policies/generator.h"
#include "apps/policy/serve/background/background.h"
#include "apps/policy/serve/deleting/deleter.h"
#include "apps/policy/serve/registrar.h"
#include "apps/policy/serve/ttl/controller.h"

namespace keelson::policy::serve {
namespace {

constexpr auto kResultReasons = std::to_array<std::string_view>(
    {"PolicyViolation", "PolicyApplied", "PolicyError", "PolicySkipped"});

struct Options {
  // Scans and passes have their own period.
  ManagerOptions manager{.name = std::string(kProgramName), .resync_period = 0s};
  WebhookOptions webhook{.name = std::string(kProgramName)};
  Settings settings;
  registry::Options images;
  bool follows_ttl_label = true;
  bool generates_validating = true;
  bool generates_mutating = true;
};

std::vector<Flag> flags_of(Options& options) {
  Settings& settings = options.settings;
  WebhookOptions& webhook = options.webhook;
  const auto list = [](std::string name, std::vector<std::string>* target, std::string help) {
    return Flag{std::move(name), target, std::move(help), 0, true};
  };
  std::vector<Flag> flags = {
      {"namespace", &settings.ns,
       "Of keelson's Service, Secret, checkpoint and Lease; else the Pod's or the context's"},
      {"listen", &webhook.listen, "Where to serve admission reviews"},
      {"webhook-url", &webhook.url,
       "The https URL that the API server calls, in place of a Service"},
      {"webhook-service", &webhook.service, "The Service's name; else keelson-policy"},
      {"tls-cert-file", &webhook.files.certificate, "A certificate to serve, in place of its own"},
      {"tls-private-key-file", &webhook.files.key, "That certificate's key"},
      {"tls-ca-file", &webhook.files.authorities, "That certificate's authority"},
      {"client-ca-file", &webhook.client_ca_file,
       "Answer only callers with a certificate from these authorities"},
      list("client-names", &webhook.client_names, "The common names that it may have; else any"),
      list("exempt-namespaces", &settings.exempt_namespaces,
           "Never reviewed and never triggers, and nor is --namespace; * and ? are wildcards"),
      list("exempt-groups", &settings.exempt_groups, "Their members' requests are never reviewed"),
      list("exception-namespaces", &settings.exception_namespaces,
           "PolicyExceptions count in these, or with * in all; else in none"),
      list("allow-service-hosts", &settings.service_hosts,
           "The hosts, as HOST or HOST:PORT, that apiCall.service may call; else none"),
      {"force-failure-policy-ignore", &settings.fail_open,
       "Let requests through when keelson is down or a rule errors, whatever policies say"},
      {"kyverno-compat", &settings.kyverno_compat,
       "Do as Kyverno does where the default differs: refuse what it refuses, and use its names"},
      {"config-map", &settings.config_map,
       "Kyverno's ConfigMap in --namespace, with resourceFilters and the rest; empty for none"},
      {"skip-resource-filters", &settings.scans_skip_filters,
       "Scan even what the ConfigMap's resourceFilters keep from admission"},
      list("omit-events", &settings.omitted_events,
           "Results get no Events with these reasons, such as PolicySkipped"),
      {"ttl-label", &options.follows_ttl_label,
       "Delete objects whose label cleanup.kyverno.io/ttl has run out"},
      {"generate-validating-admission-policy", &options.generates_validating,
       "Make ValidatingAdmissionPolicies from the policies that ask for them"},
      {"generate-mutating-admission-policy", &options.generates_mutating,
       "The same for MutatingAdmissionPolicies"},
      {"reports", &settings.reports, "Scan objects and write PolicyReports"},
      {"openreports", &settings.openreports, "Write the reports of openreports.io instead"},
      {"validating-admission-policy-reports", &settings.validating_admission_policy_reports,
       "Scan with the ValidatingAdmissionPolicies labelled reports.kyverno.io/enabled=true"},
      {"mutating-admission-policy-reports", &settings.mutating_admission_policy_reports,
       "The same for MutatingAdmissionPolicies"},
      list("enable-reporting", &settings.reported_rules, "The types of rules that are reported"),
      list("allowed-results", &settings.reported_results, "The results that are reported"),
      {"background-scan-interval", &settings.scan_period,
       "How often to scan, and to run the rules that cover existing objects, when nothing changes"},
  };
  std::ranges::move(options.images.server_flags(), std::back_inserter(flags));
  std::ranges::move(options.manager.flags(), std::back_inserter(flags));
  return flags;
}

Result<> check_options(Options& options) {
  Settings& settings = options.settings;
  std::erase(settings.exempt_namespaces, "");
  std::erase(settings.exempt_groups, "");
  if (!settings.ns.empty() && !is_dns_label(settings.ns)) {
    return fail("--namespace {} is not a valid namespace", quote(settings.ns));
  }
  for (const std::string& ns : settings.exempt_namespaces) {
    std::string example = ns;
    std::ranges::replace_if(example, [](char each) { return each == '*' || each == '?'; }, 'a');
    if (is_dns_label(example)) continue;
    return fail("--exempt-namespaces: {} is not a namespace", quote(ns));
  }
  if (!settings.config_map.empty() && !is_dns_subdomain(settings.config_map)) {
    return fail("--config-map {} is not a valid name", quote(settings.config_map));
  }
  std::erase(settings.omitted_events, "");
  for (const std::string& reason : settings.omitted_events) {
    if (std::ranges::count(kResultReasons, reason) > 0) continue;
    return fail("--omit-events: {} is none of {}", quote(reason), fmt::join(kResultReasons, ", "));
  }
  std::erase(settings.exception_namespaces, "");
  for (const std::string& ns : settings.exception_namespaces) {
    if (ns == "*" || is_dns_label(ns)) continue;
    return fail("--exception-namespaces: {} is neither a namespace nor *", quote(ns));
  }
  for (const std::string& type : settings.reported_rules) {
    if (std::ranges::count(kReportedRuleTypes, type) > 0) continue;
    return fail(
        "--enable-reporting: {} is not validate, mutate, mutateExisting, generate or imageVerify",
        quote(type));
  }
  for (const std::string& result : settings.reported_results) {
    if (parse_status(result)) continue;
    return fail("--allowed-results: {} is not pass, fail, warn, error or skip", quote(result));
  }
  KEELSON_CHECK(options.images.check());
  if (settings.scan_period < 1s) return fail("--background-scan-interval must be at least 1s");
  if (options.manager.once && !options.manager.dry_run) {
    return fail("--once needs --dry-run: webhooks that nobody serves would block the cluster");
  }
  if (options.manager.leader_elect_namespace.empty()) {
    options.manager.leader_elect_namespace = settings.ns;
  }
  return {};
}

// The parts of a running server. Each task that uses them holds a share.
struct Parts {
  Parts(Manager* manager, Settings with_settings)
      : settings(std::move(with_settings)),
        policy_cache(manager->client(), &manager->runtime(), settings),
        health(manager->client(), &manager->runtime(), &settings, entry_states),
        background(manager->client(), &manager->runtime(), &policy_cache, globals,
                   health.observations(), settings, manager->options().dry_run),
        reviews(manager->client(), &manager->runtime()) {}

  Settings settings;
  Globals globals;
  Published<GlobalEntryStates> entry_states;
  Published<Registration> registration;
  PolicyCache policy_cache;
  HealthMonitor health;
  Background background;
  ReviewThread reviews;
  Scope reading_images;
  Scope scope;
};

Task<> lead(Manager* manager, Parts* parts) {
  co_await manager->leading();
  const Published<Registration> registration = parts->registration;
  parts->health.start(registration);
  parts->scope.spawn(keep_registered(&parts->reviews, parts->policy_cache.latest().policy_set,
                                     &parts->settings, registration));
  co_await parts->background.start();
  // Reviews have a thread of their own, so nobody waits for this loop.
  coalesce_io(25ms);
}

Task<> wind_down(std::shared_ptr<Parts> parts) {
  parts->scope.cancel();
  parts->health.stop();
  co_await parts->background.stop();
  co_await parts->reviews.drain(5s);
}

// The runtime's listeners point into the parts, so these last until it no longer runs.
Task<Result<>> hold([[maybe_unused]] std::shared_ptr<Parts> parts) {
  co_await sleep_until(Instant::max());
  co_return {};
}

// A dry run leaves in `verdict` whether every policy would be in force.
Task<Result<>> set_up(Manager* manager, Options options, Result<>* verdict) {
  if (options.settings.ns.empty()) options.settings.ns = manager->config().default_namespace;
  options.images.ns = options.settings.ns;
  options.settings.images = std::make_shared<const registry::Images>();
  const auto parts = std::make_shared<Parts>(manager, options.settings);
  // It is not in the scope that a shutdown cancels first, since the last reviews still need it.
  parts->reading_images.spawn(registry::Images::serve_when_asked(
      *options.settings.images, options.images, manager->config()));
  manager->spawn(hold(parts));
  manager->on_stop(wind_down(parts));
  const Published<PolicySet> policies = parts->policy_cache.latest().policy_set;
  parts->scope.spawn(keep_global_entries(manager->client(), policies, &parts->settings,
                                         parts->globals, parts->entry_states));
  co_await parts->policy_cache.loaded();
  co_await await_global_entries(policies.latest()->global_entries, parts->globals);
  parts->scope.spawn(keep_deleting(
      &manager->runtime(), {parts->settings, parts->globals, policies, options.manager.dry_run}));
  parts->scope.spawn(keep_admission_policies(
      &manager->runtime(), {parts->settings, policies, parts->registration, options.manager.dry_run,
                            options.generates_validating, options.generates_mutating}));
  if (options.follows_ttl_label && options.manager.once) {
    co_await keep_expiring(manager, parts->settings);
  } else if (options.follows_ttl_label) {
    parts->scope.spawn(keep_expiring(manager, parts->settings));
  }
  if (options.manager.dry_run) {
    *verdict = co_await parts->health.check(policies.latest());
    co_await parts->background.start();
    co_return {};
  }
  options.webhook.ns = parts->settings.ns;
  options.webhook.exempt_namespaces = parts->settings.exempt_namespaces;
  // A selector takes no wildcards, so the webhooks have a match condition for those.
  std::erase_if(options.webhook.exempt_namespaces, &has_wildcard);
  KEELSON_CO_CHECK(co_await parts->reviews.start(manager->config(), options.webhook,
                                                 parts->settings, parts->policy_cache.latest(),
                                                 parts->globals));
  log::info("serving reviews",
            {{"listen", options.webhook.listen}, {"namespace", options.webhook.ns}});
  parts->scope.spawn(lead(manager, parts.get()));
  co_return {};
}

Result<int> run(Options options) {
  KEELSON_CHECK(check_options(options));
  Result<> verdict;
  Result<int> code = Manager::run(
      options.manager, [&](Manager* manager) { return set_up(manager, options, &verdict); });
  if (options.manager.once) KEELSON_CHECK(verdict);
  return code;
}

Result<int> print_crds(const std::vector<std::string>& /*arguments*/) {
  std::string text;
  for (const CustomKind& kind : custom_kinds()) text += "---\n" + kind.definition_yaml();
  std::fputs(text.c_str(), stdout);
  return 0;
}

}  // namespace

Command serve_command() {
  const auto options = std::make_shared<Options>();
  return {
      .name = "serve",
      .summary = "Enforce policies in a cluster: admission, generation and reports",
      .examples =
          "  keelson policy serve --leader-elect\n"
          "  keelson policy serve --namespace keelson --webhook-url https://127.0.0.1:9443\n"
          "  keelson policy serve --namespace keelson --dry-run --once\n"
          "\n"
          "To remove its webhooks, stop it and run:\n"
          "  kubectl delete validatingwebhookconfiguration,mutatingwebhookconfiguration \\\n"
          "    keelson-policy --ignore-not-found",
      .flags = flags_of(*options),
      .run = [options](const std::vector<std::string>& /*arguments*/) { return run(*options); }};
}

Command crds_command() {
  return {.name = "crds",
          .summary = "Print the CustomResourceDefinitions of policies, exceptions and reports",
          .examples = "  keelson policy crds | kubectl create -f -",
          .run = &print_crds};
}

}  // namespace keelson::policy::serve
