#include <array>

#include "keelson/base/text.h"
#include "keelson/types/core_v1.h"

#include "examples/operator/site.h"
#include "tests/simulation/limits.h"

namespace keelson::simulation::limits {
namespace {

constexpr auto kQuotaNames = std::to_array<std::string_view>(
    {"pods", "requests.cpu", "configmaps", "count/sites.example.com"});

const Resource& quota_resource() { return types::core_v1::ResourceQuota::resource(); }
std::array<const Resource*, 3> counted_kinds() {
  return {&resources::pods(), &resources::config_maps(), &kSites};
}

// Every amount here is a small whole number.
std::int64_t number_in(const Value& amount) {
  return parse_integer(amount.as_string()).value_or(0);
}

std::int64_t amount_of(std::string_view name, const std::optional<Object>& object) {
  if (!object) return 0;
  if (object->kind() == "ConfigMap") return name == "configmaps" ? 1 : 0;
  if (object->kind() == "Site") return name.starts_with("count/") ? 1 : 0;
  if (object->kind() != "Pod" || (*object)["status"]["phase"] == "Succeeded") return 0;
  if (name == "pods") return 1;
  const Value& requests = (*object)["spec"]["containers"][0]["resources"]["requests"];
  return name == "requests.cpu" ? number_in(requests["cpu"]) : 0;
}

std::int64_t charge_for(const Object& quota, std::string_view name, const Object& object) {
  const bool is_in_scope =
      !quota["spec"].contains("scopes") || object["spec"].contains("activeDeadlineSeconds");
  return object.ns() == quota.ns() && is_in_scope ? amount_of(name, object) : 0;
}

// What docs/controller-manager/limits.md promises of quotas.
class QuotaModel {
 public:
  explicit QuotaModel(Store* store) : store_(store) {}

  Result<> observe(const Commit& commit) {
    const Object& object = commit.latest();
    for (const std::string_view name : kQuotaNames) {
      released_[{std::string(object.ns()), name}] +=
          std::max<std::int64_t>(amount_of(name, commit.before) - amount_of(name, commit.after), 0);
    }
    if (commit.actor != Actor::program) return {};
    if (object.kind() != "ResourceQuota" || !commit.before || !commit.after)
      return finding(kTrespass, object, "is not the program's to write");
    // The original records whatever its cache shows once something has been released.
    for (const Member& used : object["status"]["used"].members()) {
      const std::string_view name = *std::ranges::find(kQuotaNames, used.name());
      const std::int64_t before = number_in((*commit.before)["status"]["used"][name]);
      const std::int64_t least =
          std::min(before, true_usage(object, name)) - released_[{std::string(object.ns()), name}];
      if (number_in(used.value) >= least || is_restored_) continue;
      return finding(kUndercount, object,
                     fmt::format("has {} lowered from {} to {}, below {}", name, before,
                                 number_in(used.value), least));
    }
    return {};
  }

  Result<> check_rest() const {
    for (const auto& [key, quota] : store_->all(quota_resource())) {
      Value used;
      for (const Member& limit : quota["spec"]["hard"].members())
        used = used.with(limit.name(), std::to_string(true_usage(quota, limit.name())));
      if (quota["status"] != Value::map({{"hard", quota["spec"]["hard"]}, {"used", used}}))
        return finding(kWrongState, quota, "has another status than its true one");
    }
    return {};
  }

  // A restore takes away objects that the program has counted, as if they had been released.
  void note_restore() { is_restored_ = true; }

 private:
  std::int64_t true_usage(const Object& quota, std::string_view name) const {
    std::int64_t total = 0;
    for (const Resource* resource : counted_kinds()) {
      for (const auto& [key, object] : store_->all(*resource))
        total += charge_for(quota, name, object);
    }
    return total;
  }

  Store* store_;
  // By namespace and name, since the beginning.
  std::map<std::pair<std::string, std::string_view>, std::int64_t> released_;
  bool is_restored_ = false;
};

// Nothing is ever released in the namespace "a", so no usage may fall below the truth there.
class Quotas final : public Scenario {
 public:
  explicit Quotas(Users* users) : users_(*users), dice_(users->dice), model_(&users->store) {
    // Only then does discovery give the verbs by which a kind is counted.
    users_.store.leaves_chores_to_program = true;
    for (const char* ns : {"a", "b"}) {
      users_.put(Object::make(resources::namespaces(), "", ns));
      put_quota(ns);
      create_object(ns);
    }
  }

  void wire(Process& process) override {
    wire_controllers(process, {.controllers = {"resourcequota"}});
  }

  void edit() override {
    const std::string_view ns = dice_.one_of({"a", "b"});
    const std::size_t roll = dice_.below(100);
    if (roll < 55) return create_object(ns);
    if (roll < 67) return put_quota(ns);
    if (roll < 70) return users_.remove(Object::make(quota_resource(), ns, "all"));
    const std::optional<Object> object = users_.any(*counted_kinds().at(dice_.below(2)));
    if (!object || object->ns() == "a") return;
    if (object->kind() == "Pod" && dice_.percent(40))
      return users_.put_status(object->with({"status", "phase"}, "Succeeded"));
    if (dice_.percent(30)) users_.toggle_hold(*object);
    users_.remove(*object);
  }

  Result<> observe(const Commit& commit) override { return model_.observe(commit); }
  Result<> check_rest() override { return model_.check_rest(); }
  std::function<void()> back_up() override {
    return [this] { model_.note_restore(); };
  }

 private:
  void put_quota(std::string_view ns) {
    const bool is_scoped = dice_.percent(20);
    Object quota = Object::make(quota_resource(), ns, is_scoped ? "terminating" : "all");
    if (is_scoped) quota = quota.with({"spec", "scopes"}, Value::array({"Terminating"}));
    for (const std::string_view name : kQuotaNames) {
      if (name == "pods" || dice_.percent(60))
        quota = quota.with({"spec", "hard", name}, dice_.one_of({"50", "60"}));
    }
    users_.put(quota);
  }

  // One whose name is taken fails after it has been charged for.
  void create_object(std::string_view ns) {
    const Resource& resource = *counted_kinds().at(dice_.one_of<std::size_t>({0, 0, 0, 1, 2}));
    Object object = Object::make(resource, ns, fmt::format("o{}", dice_.below(8)));
    if (resource == resources::pods()) {
      const Value container = Value::map({{"name", "main"}})
                                  .with({"resources", "requests", "cpu"}, dice_.one_of({"1", "3"}));
      object = object.with({"spec", "containers"}, Value::array({container}));
      if (dice_.percent(40)) object = object.with({"spec", "activeDeadlineSeconds"}, 60);
    }
    if (admit(object)) static_cast<void>(users_.store.create(Actor::user, object));
  }

  // As the API server's admission does.
  bool admit(const Object& object) {
    const Objects quotas = users_.store.all(quota_resource());
    for (const auto& [key, quota] : quotas) {
      Value used = quota["status"]["used"];
      for (const Member& limit : quota["status"]["hard"].members()) {
        const std::int64_t charge = charge_for(quota, limit.name(), object);
        if (charge == 0) continue;
        if (!used.contains(limit.name())) return false;
        used = used.with(limit.name(), std::to_string(number_in(used[limit.name()]) + charge));
      }
      if (used != quota["status"]["used"]) users_.put_status(quota.with({"status", "used"}, used));
    }
    return true;
  }

  Users& users_;
  Dice& dice_;
  QuotaModel model_;
};

}  // namespace

std::unique_ptr<Scenario> make_quotas(Users* users) { return std::make_unique<Quotas>(users); }

}  // namespace keelson::simulation::limits
