#include "apps/policy/apply_command.h"

#include <algorithm>
#include <filesystem>
#include <map>

#include "keelson/async/loop.h"
#include "keelson/base/file.h"
#include "keelson/base/text.h"

#include "apps/policy/apply/job.h"
#include "apps/policy/engine/image_outcomes.h"
#include "apps/policy/registry/options.h"

namespace keelson::policy {
namespace {

struct ApplyFlags {
  std::vector<std::string> resources;
  std::vector<std::string> targets;
  std::vector<std::string> exceptions;
  std::vector<std::string> assignments;
  std::vector<std::string> parameters;
  std::vector<std::string> payloads;
  std::string context_file;
  std::string values_file;
  std::string user_info;
  std::vector<std::string> crds;
  bool inline_exceptions = false;
  bool exceptions_in_policies = false;

  bool cluster = false;
  ClusterScan scan;
  bool registry = false;
  registry::Options images;

  std::string output;
  std::string format = "yaml";
  bool to_kubectl = false;
  bool report = false;
  bool table = false;
  bool generate_exceptions = false;
  bool remove_colour = false;
  bool explain = false;
  bool kyverno_compat = false;
  Presentation presentation{.exception_lifetime = 720h};
  std::int64_t warn_exit_code = 0;
  bool warn_no_pass = false;

  // Flags of the Kyverno CLI that are accepted and have no effect here.
  bool unused_switch = false;
  std::int64_t unused_number = 0;
  std::string git_branch;
  std::string git_user;
  std::string git_password;
  std::vector<std::string> http_payloads;
  std::vector<std::string> envoy_payloads;
};

Result<Presentation> presentation_of(const ApplyFlags& flags) {
  const bool for_ci = flags.format == "sarif" || flags.format == "junit";
  if (flags.format != "yaml" && flags.format != "json" && !for_ci) {
    return fail("--output-format takes yaml, json, sarif or junit, not {}", quote(flags.format));
  }
  if (for_ci && (flags.table || flags.generate_exceptions || flags.to_kubectl)) {
    return fail("--output-format {} cannot go with --table, --generate-exceptions or --stdin",
                flags.format);
  }
  Presentation presentation = flags.presentation;
  if (flags.table) presentation.style = Presentation::Style::table;
  if (flags.generate_exceptions) presentation.style = Presentation::Style::exceptions;
  if (flags.report) presentation.style = Presentation::Style::report;
  if (flags.format == "sarif") presentation.style = Presentation::Style::sarif;
  if (flags.format == "junit") presentation.style = Presentation::Style::junit;
  presentation.json = flags.format == "json";
  presentation.collects_objects = flags.to_kubectl || !flags.output.empty();

  presentation.time = std::chrono::system_clock::now();
  return presentation;
}

Result<> check_flags(const ApplyFlags& flags, const std::vector<std::string>& policies) {
  if (!flags.git_branch.empty()) return fail("--git-branch is not supported; clone it first");
  if (!flags.git_user.empty() || !flags.git_password.empty()) {
    return fail("--username and --password are not supported; clone the repository first");
  }
  if (!flags.http_payloads.empty()) return fail("--http-payload is not supported");
  if (!flags.envoy_payloads.empty()) return fail("--envoy-payload is not supported");
  if (policies.empty()) return fail("name a file or a folder of policies");
  if (flags.resources.empty() && flags.payloads.empty() && !flags.cluster) {
    return fail("give --resource, --json or --cluster");
  }
  if (std::ranges::count(policies, "-") + std::ranges::count(flags.resources, "-") > 1) {
    return fail("standard input can be read only once");
  }
  if (flags.warn_exit_code < 0 || flags.warn_exit_code > 255) {
    return fail("--warn-exit-code must be from 0 to 255");
  }
  return {};
}

Result<Job> load_job(const ApplyFlags& flags, const std::vector<std::string>& policies) {
  Job job;
  KEELSON_TRY(job.presentation, presentation_of(flags));
  OfflineEvaluation& offline = job.offline;
  offline.explain = flags.explain;
  offline.kyverno_compat = flags.kyverno_compat;
  KEELSON_CHECK(offline.load_exceptions(flags.exceptions));
  if (!flags.values_file.empty()) {
    KEELSON_TRY(offline.values, ValuesFile::load(flags.values_file));
  }
  for (const std::string& one : flags.assignments) KEELSON_CHECK(offline.values.set(one));
  KEELSON_TRY(const ContextFile context, load_context(flags.context_file));
  KEELSON_CHECK(offline.load_crds(flags.crds));
  KEELSON_TRY(const std::vector<Document> documents, load_documents(policies));
  KEELSON_CHECK(offline.add_policies(documents));
  if (flags.exceptions_in_policies) KEELSON_CHECK(offline.add_exceptions(documents));
  const auto mutates = [](const auto& policy) {
    return policy->has(RuleType::mutate) || policy->has(RuleType::verify_images);
  };
  job.presentation.collects_resources =
      flags.to_kubectl || std::ranges::any_of(offline.policies, mutates);
  if (!flags.user_info.empty()) {
    KEELSON_TRY(offline.requester, load_requester(flags.user_info));
  }
  KEELSON_TRY(std::vector<Value> targets, load_resources(flags.targets));
  KEELSON_TRY(const std::vector<Value> parameters, load_resources(flags.parameters));
  std::ranges::copy(parameters, std::back_inserter(targets));
  std::ranges::copy(context.objects, std::back_inserter(targets));
  job.cluster = {.objects = Value::take_array(targets),
                 .namespaces = offline.values.namespaces(),
                 .is_whole = !flags.context_file.empty(),
                 .images = context.images};
  KEELSON_TRY(job.cluster.registries,
              Registries::start(flags.images, flags.registry, flags.explain));
  return job;
}

// It calls `visit` with the documents of each file.
Result<> for_documents(const InputFiles& files, const auto& visit) {
  for (const auto& file : files) {
    KEELSON_TRY(const std::vector<Document> documents, parse_documents(file, file->source()));
    KEELSON_CHECK(visit(documents));
  }
  return {};
}

Result<Findings> evaluate_resources(const ApplyFlags& flags, Job job) {
  ClusterScan scan = flags.scan;
  std::vector<std::string> paths;
  for (const std::string& given : flags.resources) {
    std::error_code ignored;
    const bool is_file = !flags.cluster || given == "-" || std::filesystem::exists(given, ignored);
    (is_file ? paths : scan.names).push_back(given);
  }
  KEELSON_TRY(InputFiles files, read_inputs(paths));
  if (flags.inline_exceptions) {
    KEELSON_CHECK(
        for_documents(files, [&](const auto& all) { return job.offline.add_exceptions(all); }));
  }
  const auto shared = std::make_shared<const Job>(std::move(job));
  if (!flags.cluster) return Loop().run(evaluate_files(shared, std::move(files)));
  KEELSON_CHECK(for_documents(files, [&](const std::vector<Document>& documents) -> Result<> {
    for (const Document& document : documents) {
      KEELSON_TRY(Value resource, as_resource(document));
      scan.resources.push_back(std::move(resource));
    }
    return {};
  }));
  if (!paths.empty() && scan.resources.empty() && scan.names.empty()) return Findings();
  return Loop().run(evaluate_cluster(shared, std::move(scan)));
}

// Into one file when the path ends in .yaml or .yml, and else into a folder.
Result<> write_objects(const std::filesystem::path& path,
                       std::span<const Findings::Output> objects) {
  const bool one_file = path.extension() == ".yaml" || path.extension() == ".yml";
  const std::filesystem::path folder = one_file ? path.parent_path() : path;
  std::error_code error;
  if (!folder.empty()) std::filesystem::create_directories(folder, error);
  if (error) return fail("cannot make {}: {}", folder.string(), error.message());
  std::map<std::filesystem::path, std::string> files;
  if (one_file) files[path] = "";
  for (const Findings::Output& object : objects) {
    std::string name = object.name + ".yaml";
    std::ranges::replace(name, '/', '_');
    files[one_file ? path : folder / name] += object.yaml + "\n---\n\n";
  }
  // The objects may be Secrets, so only the user may read the files.
  for (const auto& [file, text] : files) KEELSON_CHECK(write_file(file, text, 0600));
  return {};
}

int exit_code(const ApplyFlags& flags, const Summary& summary) {
  if (summary[Status::fail] > 0 || summary[Status::error] > 0) return 1;
  const bool warned =
      summary[Status::warn] > 0 || (flags.warn_no_pass && summary[Status::pass] == 0);
  return warned ? static_cast<int>(flags.warn_exit_code) : 0;
}

Result<int> apply_policies(const ApplyFlags& flags, const std::vector<std::string>& policies) {
  KEELSON_CHECK(check_flags(flags, policies));
  KEELSON_TRY(const Job job, load_job(flags, policies));
  const auto warn = [](std::string_view warning) {
    print(printable(fmt::format("warning: {}\n", warning)), stderr);
  };
  std::ranges::for_each(job.offline.warnings, warn);
  for (const RefusedPolicy& policy : job.offline.refused) {
    print(printable(fmt::format("error: {}\n", policy.error.message())), stderr);
  }
  KEELSON_TRY(Findings findings, evaluate_resources(flags, job));
  FileCluster cluster(job.cluster);
  for (const std::string& path : flags.payloads) {
    KEELSON_TRY(const Value payload, load_payload(path));
    ResourceResult evaluated = evaluate_payload(job.offline, payload, path, cluster);
    evaluated.file = std::make_shared<const InputFile>(InputFile{path == "-" ? "<stdin>" : path});
    evaluated.line = 1;
    job.record(evaluated, findings);
  }
  std::ranges::for_each(findings.warnings, warn);
  if (findings.resources == 0 && !flags.cluster) warn("the files hold no resource");
  for (const RefusedPolicy& policy : job.offline.refused) findings.add(policy);
  if (!flags.output.empty()) KEELSON_CHECK(write_objects(flags.output, findings.objects));
  // When the documents are piped to another program, nothing else may go to standard output.
  const bool piped = flags.to_kubectl && flags.output.empty();
  const bool for_people = job.presentation.style == Presentation::Style::text ||
                          job.presentation.style == Presentation::Style::table;
  std::FILE* commentary = piped || !for_people ? stderr : stdout;
  std::size_t rules = 0;
  for (const auto& policy : job.offline.policies) {
    for (const auto& rule : policy->rules) rules += is_secondary_pass(*policy, *rule) ? 0 : 1;
  }
  print(
      fmt::format("\nApplying {} policy rule(s) to {} resource(s)...\n", rules, findings.resources),
      commentary);
  print(printable(findings.explanation), commentary);
  print_findings(findings, job.presentation, !flags.remove_colour && wants_colour(),
                 piped ? stderr : stdout);
  for (const Findings::Output& object : findings.objects) {
    if (piped) print("---\n" + object.yaml);
  }
  const Summary& summary = findings.summary;
  print(fmt::format("\npass: {}, fail: {}, warn: {}, error: {}, skip: {} \n", summary[Status::pass],
                    summary[Status::fail], summary[Status::warn], summary[Status::error],
                    summary[Status::skip]),
        commentary);
  return exit_code(flags, summary);
}

std::vector<Flag> flags_of(ApplyFlags& flags) {
  Presentation& shown = flags.presentation;
  std::vector<Flag> all = {
      {"resource", &flags.resources, "Files or folders of resources; - is standard input", 'r',
       true},
      {"resources", &flags.resources, "The same", 0, true},
      {"target-resource", &flags.targets, "Targets of mutations, and sources of clones", 0, true},
      {"target-resources", &flags.targets, "The same", 0, true},
      {"exception", &flags.exceptions, "Files of PolicyExceptions", 'e', true},
      {"exceptions", &flags.exceptions, "The same", 0, true},
      {"exceptions-with-resources", &flags.inline_exceptions, "Use exceptions among the resources"},
      {"exceptions-within-resources", &flags.inline_exceptions, "The same"},
      {"exceptions-within-policies", &flags.exceptions_in_policies, "Use those among the policies"},
      {"crd-paths", &flags.crds, "CRDs, for the plurals and scopes of custom kinds", 0, true},
      {"crd-path", &flags.crds, "The same", 0, true},
      {"parameter-resource", &flags.parameters, "Parameters of admission policies", 0, true},
      {"json", &flags.payloads, "JSON documents, for policies in the JSON mode", 0, true},
      {"context-file", &flags.context_file, "A Context file, for CEL's resource library"},
      {"values-file", &flags.values_file, "A file of values for variables", 'f'},
      {"set", &flags.assignments, "A variable, as name=value", 's', true},
      {"userinfo", &flags.user_info, "A file that says who asks", 'u'},
      {"cluster", &flags.cluster, "Read resources and context from the cluster", 'c'},
      {"kubeconfig", &flags.scan.kubeconfig, "With --cluster, the kubeconfig"},
      {"context", &flags.scan.context, "With --cluster, the kubeconfig's context"},
      {"namespace", &flags.scan.ns, "With --cluster, only this namespace", 'n'},
      {"cluster-wide-resources", &flags.scan.only_cluster_scoped, "With --cluster, only those"},
      {"output", &flags.output, "A .yaml file or a folder for mutated and generated objects", 'o'},
      {"stdin", &flags.to_kubectl, "Print only the resulting objects, for kubectl", 'i'},
      {"policy-report", &flags.report, "Print a policy report", 'p'},
      {"output-format", &flags.format, "sarif, junit, or for reports and exceptions yaml or json"},
      {"table", &flags.table, "Print a table of all results", 't'},
      {"detailed-results", &shown.detailed, "Add messages to the table"},
      {"generate-exceptions", &flags.generate_exceptions, "Print an exception for each failure"},
      {"generated-exception-ttl", &shown.exception_lifetime, "How long those last"},
      {"explain", &flags.explain, "Show why each rule matched, and its variables"},
      {"kyverno-compat", &flags.kyverno_compat, "Evaluate as `serve --kyverno-compat` does"},
      {"remove-color", &flags.remove_colour, "Use no colours"},
      {"audit-warn", &shown.audit_warns, "Count the failures of Audit rules as warnings"},
      {"warn-exit-code", &flags.warn_exit_code, "The exit code when there are only warnings"},
      {"warn-no-pass", &flags.warn_no_pass, "Use that code also when nothing passed"},
      {"continue-on-fail", &flags.unused_switch, "No effect: a rule's error stops nothing else"},
      {"continue-on-error", &flags.unused_switch, "No effect: what cannot be read is an error"},
      {"concurrent", &flags.unused_number, "No effect"},
      {"batch-size", &flags.unused_number, "No effect"},
      {"show-performance", &flags.unused_switch, "No effect"},
      {"registry", &flags.registry, "Read images' metadata, and use Docker's logins"},
      {"git-branch", &flags.git_branch, "Not supported", 'b'},
      {"username", &flags.git_user, "Not supported"},
      {"password", &flags.git_password, "Not supported"},
      {"http-payload", &flags.http_payloads, "Not supported"},
      {"envoy-payload", &flags.envoy_payloads, "Not supported"},
  };
  std::ranges::move(flags.images.common_flags(), std::back_inserter(all));
  return all;
}

}  // namespace

Command apply_command() {
  const auto flags = std::make_shared<ApplyFlags>();
  return {
      .name = "apply",
      .summary = "Try policies on resources in files or in a cluster",
      .examples =
          "keelson policy apply policies/ -r deployment.yaml\n"
          "helm template ./chart | keelson policy apply policies/ -r -\n"
          "keelson policy apply policies/ --cluster --policy-report",
      .arguments = "POLICY...",
      .flags = flags_of(*flags),
      .run =
          [flags](const std::vector<std::string>& paths) { return apply_policies(*flags, paths); },
  };
}

}  // namespace keelson::policy
