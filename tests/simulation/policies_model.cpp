#include "tests/simulation/policies_model.h"

#include "apps/policy/serve/state/kinds.h"
#include "tests/simulation/scenario.h"

namespace keelson::simulation {
namespace {

constexpr std::string_view kPolicyLabel = "generate.kyverno.io/policy-name";

bool is_report(const Object& object) { return object.kind().ends_with("PolicyReport"); }

Value without_stamp(const Object& secret) {
  return Value::array({secret["data"], secret.labels()["owner"], secret.is_deleting()});
}

Result<> check_target(const Object& ns, const Object* target, bool is_wanted, const Value& data) {
  if (is_wanted && (target == nullptr || (*target)["data"] != data)) {
    return finding(kWrongState, ns, "lacks a generated object, or has an old one");
  }
  if (!is_wanted && target != nullptr && target->label(kPolicyLabel)) {
    return finding(kWrongState, *target, "is generated, and no rule wants it");
  }
  return {};
}

}  // namespace

Result<> PoliciesModel::observe(const Commit& commit) {
  if (commit.actor == Actor::program) return check_write(commit);
  const Object& object = commit.latest();
  const Touch touch{.version = commit.version, .time = now()};
  touches_[{std::string(object.kind()), object.key()}] = touch;
  if (object.kind() != "Namespace") return {};
  teams_.emplace(object.name(), object.label("team").value_or(""));
  if (!commit.before) births_[std::string(object.name())] = touch;
  return {};
}

void PoliciesModel::note_restart() {
  const Object* ledger =
      store_->find(resources::config_maps(), Key("keelson", "keelson-policy-ledger"));
  const std::string_view text =
      ledger != nullptr ? (*ledger)["data"]["ledger.json"].as_string() : "";
  may_have_orphans_ |= touch_of(cluster_policies(), Key("", "defaults")).version > 0 &&
                       !text.contains("defaults/defaults");
}

Result<> PoliciesModel::check_write(const Commit& commit) const {
  const Object& object = commit.latest();
  if (object.ns() == "keelson") return {};
  if (is_report(object)) {
    if (!commit.before || commit.before->label("app.kubernetes.io/managed-by")) return {};
    return finding(kTrespass, object, "is another program's report");
  }
  if (object.name() == "defaults") return check_generated(commit, "defaults");
  if (object.name() == "token") return check_generated(commit, "clone");
  if (object.name() == "scratch" && !commit.after && object["data"]["level"] == "low") return {};
  if (object.name() == "sweep" && commit.before && commit.after &&
      (*commit.before)["spec"] == object["spec"]) {
    return {};
  }
  if (object.name() == "welcome" && !commit.before) return {};
  if (object.name() == "app" && commit.before && commit.after &&
      without_stamp(*commit.before) == without_stamp(object)) {
    return {};
  }
  return finding(kTrespass, object, "was written in a way that no policy asks for");
}

// A rule that synchronizes takes over an object of its target's name, as in Kyverno.
Result<> PoliciesModel::check_generated(const Commit& commit, std::string_view policy) const {
  const Object& object = commit.latest();
  const bool deletes =
      !commit.after || (commit.before && !commit.before->is_deleting() && object.is_deleting());
  if (deletes && commit.before->label(kPolicyLabel) != policy) {
    return finding(kTrespass, object, "was deleted, and is a user's");
  }
  if (!teams_.contains({std::string(object.ns()), policy == "clone" ? "blue" : "red"})) {
    return finding(policy == "clone" ? kLeak : kTrespass, object, "is where no rule ever matched");
  }
  return {};
}

const Object* PoliciesModel::policy(std::string_view name) const {
  return store_->find(cluster_policies(), Key("", name));
}

PoliciesModel::Touch PoliciesModel::touch_of(const Resource& resource, const Key& key) const {
  const auto found = touches_.find({resource.kind, key});
  return found != touches_.end() ? found->second : Touch();
}

// Creation times are in whole seconds, so what comes sooner may count as before the policy.
bool PoliciesModel::is_well_after(const Touch& touch, std::string_view name) const {
  const Object* found = policy(name);
  return found != nullptr && touch.time > touch_of(cluster_policies(), found->key()).time + 1s;
}

Result<> PoliciesModel::check_rest() const {
  for (const auto& [key, ns] : store_->all(resources::namespaces())) {
    if (key.name() != "keelson" && key.name() != "vault") {
      KEELSON_CHECK(check_namespace(ns));
    }
  }
  const Object* sweep = store_->find(deleting_policies(), Key("", "sweep"));
  if (sweep != nullptr && (*sweep)["status"]["lastExecutionTime"] == kLongAgo) {
    return finding(kWrongState, *sweep, "is overdue");
  }
  return check_reports();
}

Result<> PoliciesModel::check_namespace(const Object& ns) const {
  const auto config_map = [&](std::string_view name) {
    return store_->find(resources::config_maps(), Key(ns.name(), name));
  };
  const Object* defaults = policy("defaults");
  const Value data =
      defaults != nullptr ? (*defaults)["spec"]["rules"][0]["generate"]["data"]["data"] : Value();
  if (defaults != nullptr || !may_have_orphans_) {
    KEELSON_CHECK(check_target(ns, config_map("defaults"),
                               defaults != nullptr && ns.label("team") == "red", data));
  }
  // Clones outlive their policy.
  if (policy("clone") != nullptr) {
    const Object* source = store_->find(resources::secrets(), Key("vault", "token"));
    KEELSON_CHECK(check_target(ns, store_->find(resources::secrets(), Key(ns.name(), "token")),
                               source != nullptr && ns.label("team") == "blue",
                               source != nullptr ? (*source)["data"] : Value()));
  }
  const Touch& birth = births_.find(ns.name())->second;
  if (is_well_after(birth, "welcome") && config_map("welcome") == nullptr &&
      touch_of(resources::config_maps(), Key(ns.name(), "welcome")).version < birth.version) {
    return finding(kWrongState, ns, "was never welcomed");
  }
  const Object* settings = config_map("settings");
  return settings != nullptr ? check_stamp(*settings) : Result<>();
}

Result<> PoliciesModel::check_stamp(const Object& settings) const {
  const Key key(settings.ns(), "app");
  const Object* app = store_->find(resources::secrets(), key);
  const Touch trigger = touch_of(resources::config_maps(), settings.key());
  if (app == nullptr || !is_well_after(trigger, "stamp") ||
      trigger.version < touch_of(resources::secrets(), key).version ||
      app->labels()["level"] == settings["data"]["level"]) {
    return {};
  }
  return finding(kWrongState, *app, "lacks the level of its settings");
}

Result<> PoliciesModel::check_reports() const {
  std::map<Key, std::string_view> wanted;
  for (const auto& [key, object] : store_->all(resources::config_maps())) {
    if (key.name() != "settings" || policy("audit") == nullptr) continue;
    const Key report(key.ns(), object.uid());
    wanted[report] = object["data"]["level"] == "high" ? "pass" : "fail";
    if (store_->find(keelson::policy::serve::report_resource(true), report) == nullptr) {
      return finding(kWrongState, object, "has no report");
    }
  }
  for (const auto& [key, report] : store_->all(keelson::policy::serve::report_resource(true))) {
    if (!report.label("app.kubernetes.io/managed-by")) continue;
    // The results of generate and mutate-existing rules tell of past runs, which are not modelled.
    std::string audited;
    for (const Value& result : report["results"].items()) {
      if (result["policy"] == "audit") audited += result["result"].as_string();
    }
    if (report["results"].size() == 0 || audited != wanted[key]) {
      return finding(kWrongState, report, "has the wrong results");
    }
  }
  return {};
}

}  // namespace keelson::simulation
