#include "apps/policy/serve/migrate/assessment.h"

#include <algorithm>

#include "keelson/base/text.h"
#include "keelson/http/url.h"
#include "keelson/value/yaml.h"

#include "apps/policy/engine/compile/compile.h"
#include "apps/policy/serve/state/global_entries.h"
#include "apps/policy/serve/state/policy_set.h"
#include "apps/policy/serve/status/outside_lookups.h"

namespace keelson::policy::serve {
namespace {

std::string title_of(const Object& object) {
  return fmt::format("{} {}", object.kind(), object.key().text());
}

// A tenant's policy must not choose which hosts keelson may call.
void assess_outside_lookups(const Object& document, std::set<std::string>& hosts,
                            Assessment& assessment) {
  const std::string title = title_of(document);
  const OutsideLookups lookups = OutsideLookups::of(document.value());
  if (!lookups.problem.empty()) {
    assessment.stops.push_back(fmt::format("{} would not work: {}", title, lookups.problem));
    return;
  }
  for (const std::string& origin : lookups.origins) {
    const Result<http::Url> url = http::Url::parse(origin);
    if (url && !origin.contains(',')) {
      hosts.insert(fmt::format("{}:{}", url->host, url->port));
      assessment.differences.push_back(
          fmt::format("{} calls {}, to which keelson sends no token", title, url->host));
    } else {
      assessment.stops.push_back(title +
                                 " calls a host that its text does not tell: write the "
                                 "host into the URL, or add it to --allow-service-hosts yourself");
    }
  }
}

// What a policy's mutations do otherwise while both programs run, or afterwards.
void assess_mutations(const Policy& policy, const std::string& title, Assessment& assessment) {
  const bool appends = std::ranges::any_of(policy.rules, [](const auto& rule) {
    const Value& source = rule->traits().source;
    return rule->type() == RuleType::mutate &&
           mentions(Value::array({source["mutate"], source["mutations"]}), {"/-"});
  });
  if (appends) {
    assessment.differences.push_back(
        title + " appends to a list, and would do so twice while both programs review requests");
  }
  const Value& spec = policy.source["spec"];
  if (spec.at({"evaluation", "mutateExisting", "enabled"}).as_bool() &&
      spec.at({"targetMatchConstraints", "resourceRules"}).size() > 0 &&
      !spec["targetMatchConstraints"].contains("expression")) {
    assessment.differences.push_back(title +
                                     " would change its targets only while some trigger "
                                     "matches, where Kyverno's scans need none");
  }
}

void assess_document(const Object& document, const Installation& installation,
                     Assessment& assessment) {
  const std::string title = title_of(document);
  if (document.kind() == "GlobalContextEntry") {
    const Result<> checked = check_global_entry(document.value());
    if (!checked)
      assessment.stops.push_back(
          fmt::format("{} would give no data: {}", title, checked.error().message()));
    return;
  }
  if (document.kind() == "PolicyException") {
    const auto compiled = compile_exception(document.value());
    if (!compiled)
      assessment.differences.push_back(
          fmt::format("{} would exempt nothing: {}", title, compiled.error().message()));
    return;
  }
  const PolicySet::Entry entry = compile_entry(document, true);
  if (!entry.policy) {
    assessment.stops.push_back(fmt::format("{} would not run: {}", title, entry.problem));
    return;
  }
  for (const Error& warning : entry.policy->warnings) {
    assessment.differences.push_back(fmt::format("{}: {}", title, warning.message()));
  }
  if (document.ns() == installation.ns) {
    assessment.stops.push_back(
        fmt::format("{} is in keelson's own namespace, where nothing is reviewed", title));
  }
  assess_mutations(*entry.policy, title, assessment);
  const Settings settings{.ns = installation.ns, .kyverno_compat = true};
  assessment.policies.push_back({title, needs_of(*entry.policy, installation.api, settings)});
}

void assess_leftovers(const Installation& installation, Assessment& assessment) {
  const auto unprotected = std::ranges::count_if(installation.crds, [&](const Object& crd) {
    return crd.annotation("meta.helm.sh/release-namespace") == installation.ns &&
           crd.annotation("helm.sh/resource-policy") != "keep";
  });
  if (unprotected > 0) {
    assessment.differences.push_back(
        fmt::format("`helm uninstall` would delete {} CRDs, and every policy with them: follow the "
                    "guide's steps",
                    unprotected));
  }
  if (installation.update_requests > 0) {
    assessment.differences.push_back(fmt::format(
        "{} UpdateRequests wait for Kyverno, and keelson does not read them: let it finish them",
        installation.update_requests));
  }
}

}  // namespace

Assessment assess(const Installation& installation, const std::set<std::string>& serve_flags) {
  Assessment assessment{.values = Value::map({{"enabled", true}, {"kyvernoCompat", true}})};
  std::set<std::string> hosts;
  for (const Object& document : installation.documents) {
    assess_document(document, installation, assessment);
    assess_outside_lookups(document, hosts, assessment);
  }
  assess_settings(installation, serve_flags, assessment);
  for (const std::string& host : hosts) {
    assessment.values = assessment.values.with(
        "extraArgs", assessment.values["extraArgs"].appended("--allow-service-hosts=" + host));
  }
  assess_rights(installation, assessment);
  assess_leftovers(installation, assessment);
  return assessment;
}

std::string Assessment::report() const {
  std::string text = fmt::format("# {} {} would run.\n", policies.size(),
                                 policies.size() == 1 ? "policy" : "policies");
  const auto add = [&](std::string_view heading, const std::vector<std::string>& findings) {
    if (!findings.empty()) text += fmt::format("#\n# {}\n", heading);
    for (const std::string& finding : findings) {
      // A line break in a policy's text would end the comment, and let that text set a value.
      std::string line = finding;
      std::ranges::replace_if(
          line, [](unsigned char byte) { return byte < ' ' || byte > '~'; }, '?');
      text += fmt::format("#   - {}\n", line);
    }
  };
  add("These would STOP being enforced:", stops);
  add("These would differ:", differences);
  return text + to_yaml(Value::map({{"policy", values}}));
}

}  // namespace keelson::policy::serve
