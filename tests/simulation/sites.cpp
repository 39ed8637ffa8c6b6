#include "examples/operator/site.h"
#include "tests/simulation/scenario.h"

namespace keelson::simulation {
namespace {

// The key that users add to a page.
constexpr std::string_view kFootnote = "footnote";

// Server-side apply, owner references and conditions.
class Sites final : public Scenario {
 public:
  explicit Sites(Users* users) : users_(*users), dice_(users->dice) {
    users_.open_namespaces({"a", "b"});
    for (int count = 0; count < 3; ++count) put_template();
  }

  void wire(Process& process) override {
    process.runtime.watch({.query = {resources::config_maps()}});
    process.add({.name = "site", .resource = kSites, .reconcile = ::reconcile});
  }

  void edit() override {
    const std::size_t roll = dice_.below(20);
    if (roll < 8) {
      put_site();
    } else if (roll < 12) {
      put_template();
    } else if (roll < 13) {
      users_.edit_namespace();
    } else if (const auto object = users_.any(roll < 15 ? kSites : resources::config_maps())) {
      meddle(*object);
    }
  }

  Result<> observe(const Commit& commit) override {
    if (commit.actor != Actor::program) return {};
    const Object& object = commit.latest();
    if (!commit.after) return finding(kTrespass, object, "was deleted");
    if (object.kind() == kSites.kind) {
      if (commit.before && (*commit.before)["spec"] == object["spec"]) return {};
      return finding(kTrespass, object, "was changed outside its status");
    }
    if (!object.name().ends_with("-page")) return finding(kTrespass, object, "is not a page");
    if (commit.before && (*commit.before)["data"][kFootnote] != object["data"][kFootnote]) {
      return finding(kTrespass, object, "lost a user's key");
    }
    return {};
  }

  Result<> check_rest() override {
    for (const auto& [key, site] : users_.store.all(kSites)) KEELSON_CHECK(check_site(site));
    return {};
  }

  // It judges by the store alone.
  std::function<void()> back_up() override {
    return [] {};
  }

 private:
  void put_site() {
    const Value spec =
        Value::map({{"template", dice_.one_of({"light", "dark"})}, {"title", users_.fresh_text()}});
    const std::string_view ns = users_.any_namespace();
    users_.put(Object::make(kSites, ns, dice_.one_of({"blog", "shop"})).with({"spec"}, spec));
  }

  void put_template() {
    const Value data = Value::map({{dice_.one_of({"font", "logo"}), users_.fresh_text()}});
    const std::string_view ns = users_.any_namespace();
    users_.put(Object::make(resources::config_maps(), ns, dice_.one_of({"light", "dark"}))
                   .with({"data"}, data));
  }

  void meddle(const Object& object) {
    if (dice_.percent(40)) {
      users_.remove(object);
    } else if (object.kind() == kSites.kind) {
      users_.put_status(object.without({"status"}));
    } else if (object.name().ends_with("-page")) {
      users_.put(object.with({"data", dice_.one_of<std::string_view>({kFootnote, "title"})},
                             users_.fresh_text()));
    }
  }

  Result<> check_site(const Object& site) {
    const auto config_map = [&](std::string_view name) {
      return users_.store.find(resources::config_maps(), Key(site.ns(), name));
    };
    const Object* base = config_map(site["spec"]["template"].as_string());
    const Value& condition = site["status"]["conditions"][0];
    if (condition["status"] != Value(base != nullptr ? "True" : "False") ||
        condition["observedGeneration"] != site.metadata()["generation"]) {
      return finding(kWrongState, site, "has the wrong condition");
    }
    if (base == nullptr) return {};
    const Object* page = config_map(fmt::format("{}-page", site.name()));
    if (page == nullptr || !page->is_controlled_by(site) ||
        (*page)["data"].without(kFootnote) !=
            (*base)["data"].with("title", site["spec"]["title"])) {
      return finding(kWrongState, site, "has the wrong page");
    }
    return {};
  }

  Users& users_;
  Dice& dice_;
};

}  // namespace

std::unique_ptr<Scenario> make_sites(Users* users) { return std::make_unique<Sites>(users); }

}  // namespace keelson::simulation
