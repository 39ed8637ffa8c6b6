#include "keelson/value/yaml.h"

#include "apps/policy/serve/background/background.h"
#include "apps/policy/serve/deleting/deleter.h"
#include "tests/simulation/policies_model.h"
#include "tests/simulation/scenario.h"

namespace keelson::simulation {
namespace {

namespace serve = policy::serve;

constexpr std::string_view kRules = R"(
defaults:
  match: {any: [{resources: {kinds: [Namespace], selector: {matchLabels: {team: red}}}}]}
  generate:
    apiVersion: v1
    kind: ConfigMap
    name: defaults
    namespace: "{{request.object.metadata.name}}"
    generateExisting: true
    synchronize: true
    data: {data: {quota: "1"}}
clone:
  match: {any: [{resources: {kinds: [Namespace], selector: {matchLabels: {team: blue}}}}]}
  generate:
    apiVersion: v1
    kind: Secret
    name: token
    namespace: "{{request.object.metadata.name}}"
    generateExisting: true
    synchronize: true
    clone: {namespace: vault, name: token}
welcome:
  match: {any: [{resources: {kinds: [Namespace]}}]}
  generate:
    apiVersion: v1
    kind: ConfigMap
    name: welcome
    namespace: "{{request.object.metadata.name}}"
    data: {data: {text: hello}}
stamp:
  match: {any: [{resources: {kinds: [ConfigMap], names: [settings]}}]}
  mutate:
    targets: [{apiVersion: v1, kind: Secret, name: app, namespace: "{{request.namespace}}"}]
    patchStrategicMerge: {metadata: {labels: {level: "{{request.object.data.level}}"}}}
audit:
  match: {any: [{resources: {kinds: [ConfigMap], names: [settings]}}]}
  validate: {failureAction: Audit, message: The level is low., pattern: {data: {level: high}}}
)";

constexpr std::string_view kSweep = R"(
schedule: "0 0 * * *"
matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [configmaps]}]}
conditions: [{name: low, expression: "object.metadata.name == 'scratch' && object.data.level == 'low'"}]
)";

const Value& rules() {
  static const Value kParsed = parse_yaml(kRules).value();
  return kParsed;
}

// The leader's part of `keelson policy serve`.
Task<> lead(Process* process) {
  // A pass over everything would hide a missed change, as a resync does.
  const serve::Settings settings{.ns = "keelson", .scan_period = 24h};
  serve::PolicyCache policy_cache(process->client, &process->runtime, settings);
  Mailbox<serve::ObservedNeeds> unread_needs(1);
  serve::Background background(process->client, &process->runtime, &policy_cache, serve::Globals(),
                               unread_needs.sender(), settings, /*is_dry_run=*/false);
  Scope scope;
  co_await policy_cache.loaded();
  scope.spawn(serve::keep_deleting(&process->runtime,
                                   {settings, serve::Globals(), policy_cache.latest().policy_set}));
  co_await background.start();
  co_await scope.join();
}

// Generation, mutation of existing objects, reports and scheduled deletion.
class Policies final : public Scenario {
 public:
  explicit Policies(Users* users) : users_(*users), dice_(users->dice), model_(&users->store) {
    for (const char* name : {"keelson", "vault"}) {
      users_.put(Object::make(resources::namespaces(), "", name));
    }
    users_.put(Object::make(resources::custom_resource_definitions(), "",
                            cluster_policies().qualified_name()));
    users_.open_namespaces({"a", "b", "c"});
    put_secret("vault", "token");
    put_secret("a", "app");
    // A few in each run, so that each gets enough edits.
    for (int count = 0; count < 3; ++count) {
      chosen_.push_back(rules().members()[dice_.below(rules().size())].name());
      if (dice_.percent(70)) put_policy(chosen_.back());
    }
  }

  void wire(Process& process) override {
    if (std::exchange(has_started_, true)) model_.note_restart();
    process.tasks.spawn(lead(&process));
  }

  void edit() override {
    if (sweeps_ && dice_.percent(60)) return edit_sweep();
    const std::size_t roll = dice_.below(100);
    const std::string_view policy = chosen_[dice_.below(chosen_.size())];
    const std::string_view ns = users_.any_namespace();
    if (roll < 25) return users_.edit_namespace();
    if (roll < 38) return put_policy(policy);
    if (roll < 43) return users_.remove(Object::make(cluster_policies(), "", policy));
    if (roll < 52) return put_secret("vault", "token");
    if (roll < 58) return put_secret(ns, dice_.one_of({"app", "token"}));
    if (roll < 74) return put_config_map(ns, dice_.one_of({"settings", "settings", "defaults"}));
    if (roll < 76) return users_.put(Object::make(serve::report_resource(true), ns, "anothers"));
    meddle();
  }

  Result<> observe(const Commit& commit) override { return model_.observe(commit); }
  Result<> check_rest() override { return model_.check_rest(); }

  // The program's own record goes back too, so it knows no more than after a crash at that moment.
  std::function<void()> back_up() override {
    return [this, restore = backup_of(&model_)] {
      restore();
      model_.note_restart();
    };
  }

 private:
  void put_policy(std::string_view name) {
    Value rule = rules()[name].with("name", name);
    if (name == "defaults") {
      rule = rule.with({"generate", "data", "data", "quota"}, users_.fresh_text());
    }
    users_.put(
        Object::make(cluster_policies(), "", name).with({"spec", "rules"}, Value::array({rule})));
  }

  // A last run that lies far back makes it due at once.
  void edit_sweep() {
    static const Value kSpec = parse_yaml(kSweep).value();
    const Object sweep = Object::make(deleting_policies(), "", "sweep").with({"spec"}, kSpec);
    if (dice_.percent(70)) return put_config_map(users_.any_namespace(), "scratch");
    if (dice_.percent(15)) return users_.remove(sweep);
    users_.put(sweep);
    users_.put_status(sweep.with({"status", "lastExecutionTime"}, kLongAgo));
  }

  void put_secret(std::string_view ns, std::string_view name) {
    users_.put(Object::make(resources::secrets(), ns, name)
                   .with_label("owner", users_.fresh_text())
                   .with({"data", "key"}, users_.fresh_text()));
  }

  void put_config_map(std::string_view ns, std::string_view name) {
    users_.put(Object::make(resources::config_maps(), ns, name)
                   .with({"data", "level"}, dice_.one_of({"high", "low", "middle"})));
  }

  void meddle() {
    const Resource reports = serve::report_resource(true);
    const auto object = users_.any(*dice_.one_of<const Resource*>(
        {&resources::config_maps(), &resources::secrets(), &reports}));
    if (!object || object->ns() == "keelson") return;
    if (dice_.percent(60) || object->kind() == reports.kind) return users_.remove(*object);
    users_.put(object->with({"data", "extra"}, users_.fresh_text()));
  }

  Users& users_;
  Dice& dice_;
  PoliciesModel model_;
  std::vector<std::string_view> chosen_;
  bool has_started_ = false;
  bool sweeps_ = dice_.percent(25);
};

}  // namespace

std::unique_ptr<Scenario> make_policies(Users* users) { return std::make_unique<Policies>(users); }

}  // namespace keelson::simulation
