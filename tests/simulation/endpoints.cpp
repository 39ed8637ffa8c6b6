#include "apps/endpoints/names.h"
#include "apps/endpoints/settings.h"
#include "tests/simulation/endpoints_model.h"
#include "tests/simulation/scenario.h"

namespace keelson::simulation {
namespace {

Value only(std::initializer_list<Member> members) { return Value::array({Value::map(members)}); }

endpoints::Settings chosen_settings(Dice& dice) {
  const auto pace = [&] {
    return endpoints::Settings::Pace{.concurrency = dice.one_of({1, 5}),
                                     .batch_period = dice.one_of<Duration>({0s, 0s, 0s, 1s})};
  };
  return {.endpoints = pace(),
          .slices = pace(),
          .mirroring = pace(),
          .endpoints_per_slice = dice.one_of({1, 2, 100})};
}

// All three controllers, in one process as they ship.
class Endpoints final : public Scenario {
 public:
  explicit Endpoints(Users* users)
      : users_(*users),
        dice_(users->dice),
        settings_(chosen_settings(dice_)),
        model_(&users->store, settings_.endpoints_per_slice) {
    users_.open_namespaces({"a"});
    for (const char* node : {"n1", "n2"}) put_node(node);
    for (int count = 0; count < 3; ++count) replace_pod();
    put_service();
  }

  void wire(Process& process) override {
    started_ = wall_time();
    const auto controllers = settings_.make_controllers(started_);
    for (const Controller& controller : controllers.value()) process.add(controller);
  }

  void edit() override {
    const std::size_t roll = dice_.below(100);
    if (roll < 15) return replace_pod();
    if (roll < 40) return edit_pod();
    if (roll < 58) return put_service();
    if (roll < 64) return put_node(any_node());
    if (roll < 72) return put_endpoints();
    if (roll < 82) return edit_slice();
    if (roll < 85 || users_.store.all(resources::namespaces()).empty()) {
      return users_.edit_namespace();
    }
    const auto object = users_.any(*dice_.one_of(
        {&resources::pods(), &resources::services(), &resources::services(), &resources::nodes(),
         &endpoints::endpoints_resource(), &endpoints::slices_resource()}));
    if (!object) return;
    if (dice_.percent(30)) users_.toggle_hold(*object);
    users_.remove(*object);
  }

  Result<> observe(const Commit& commit) override { return model_.observe(commit); }
  Result<> check_rest() override { return model_.check_rest(); }
  std::function<void()> back_up() override { return backup_of(&model_); }

  // Endpoints that appear without a Service may be a backup's, and a crashed process's last write
  // looks the same.
  bool awaits_restart() override {
    for (const auto& [key, object] : users_.store.all(endpoints::endpoints_resource())) {
      const auto made = parse_timestamp(object.metadata()["creationTimestamp"].as_string());
      if (*made > started_ && object.label(endpoints::kEndpointsManagerLabel) &&
          users_.store.find(resources::services(), key) == nullptr) {
        return true;
      }
    }
    return false;
  }

 private:
  std::string_view any_app() { return dice_.one_of({"web", "web", "db"}); }
  std::string_view any_node() { return dice_.one_of({"n1", "n2"}); }
  std::string fresh_address() { return fmt::format("10.0.0.{}", ++addresses_); }

  void put_node(std::string_view name) {
    users_.put(Object::make(resources::nodes(), "", name)
                   .with_label("topology.kubernetes.io/zone", dice_.one_of({"east", "west"})));
  }

  void replace_pod() {
    const Value ports =
        only({{"containerPort", dice_.one_of({80, 81})}, {"name", "http"}, {"protocol", "TCP"}});
    const Value spec =
        Value::map({{"containers", only({{"ports", ports}})}, {"nodeName", any_node()}});
    const Object pod = Object::make(resources::pods(), "a", fmt::format("p{}", dice_.below(5)))
                           .with_label("app", any_app())
                           .with({"spec"}, spec);
    users_.remove(pod);
    users_.put(pod);
    const std::string address = fresh_address();
    users_.put_status(with_readiness(pod.with({"status", "phase"}, "Running"))
                          .with({"status", "podIP"}, address)
                          .with({"status", "podIPs"}, only({{"ip", address}})));
  }

  Object with_readiness(const Object& pod) {
    return pod.with({"status", "conditions"},
                    only({{"lastTransitionTime", format_timestamp(wall_time())},
                          {"status", dice_.one_of({"True", "True", "False"})},
                          {"type", "Ready"}}));
  }

  void edit_pod() {
    const auto pod = users_.any(resources::pods());
    if (!pod) return;
    const std::size_t roll = dice_.below(10);
    if (roll < 5) return users_.put_status(with_readiness(*pod));
    if (roll < 8) return users_.put(pod->with_label("app", any_app()));
    if (roll < 9) return users_.put(pod->with_annotation("note", users_.fresh_text()));
    users_.put_status(pod->with({"status", "phase"}, "Succeeded"));
  }

  void put_service() {
    Value spec = Value::map({{"clusterIP", "10.96.0.1"},
                             {"ipFamilies", Value::array({"IPv4"})},
                             {"ports", only({{"port", 80},
                                             {"protocol", "TCP"},
                                             {"targetPort", dice_.one_of<Value>({80, "http"})}})},
                             {"publishNotReadyAddresses", dice_.percent(15)}});
    if (dice_.percent(75)) spec = spec.with({"selector", "app"}, any_app());
    if (dice_.percent(25)) spec = spec.with("trafficDistribution", "PreferSameZone");
    const Object service = Object::make(resources::services(), "a", any_app());
    if (dice_.percent(25)) users_.remove(service);
    users_.put(service.with({"spec"}, spec).with_label("tier", dice_.one_of({"1", "1", "2"})));
  }

  // A user's own, or an edit of generated ones.
  void put_endpoints() {
    const Resource& resource = endpoints::endpoints_resource();
    const Key key("a", any_app());
    Object object = Object::make(resource, key.ns(), key.name());
    if (dice_.percent(40)) object = users_.store.get(resource, key).value_or(object);
    if (dice_.percent(15)) object = object.with_label(endpoints::kSkipMirrorLabel, "true");
    users_.put(object.with(
        {"subsets"},
        only({{"addresses", only({{"ip", fresh_address()}})},
              {"notReadyAddresses", only({{"ip", fresh_address()}})},
              {"ports", only({{"port", dice_.one_of({80, 81})}, {"protocol", "TCP"}})}})));
  }

  // Empties it, or takes it over.
  void edit_slice() {
    const auto slice = users_.any(endpoints::slices_resource());
    if (!slice) return;
    users_.put(dice_.percent(50) ? slice->with({"endpoints"}, Value::array())
                                 : slice->with_label(endpoints::kSliceManagerLabel, "example.com"));
  }

  Users& users_;
  Dice& dice_;
  endpoints::Settings settings_;
  EndpointsModel model_;
  Timestamp started_;
  int addresses_ = 0;
};

}  // namespace

std::unique_ptr<Scenario> make_endpoints(Users* users) {
  return std::make_unique<Endpoints>(users);
}

}  // namespace keelson::simulation
