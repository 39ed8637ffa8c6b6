#include "tests/simulation/nodes.h"

#include <set>

#include "keelson/async/loop.h"
#include "keelson/types/networking_v1.h"

#include "apps/controller_manager/controllers.h"
#include "tests/simulation/network.h"
#include "tests/simulation/nodes_model.h"

namespace keelson::simulation::nodes {
namespace {

using types::networking_v1::IPAddress;
using types::networking_v1::ServiceCIDR;

constexpr Duration kRenewalPeriod = 10s;
// The first five are in the zone "a", and the rest in "b".
constexpr std::size_t kNodeNames = 7;

class NodeScenario final : public Scenario {
 public:
  explicit NodeScenario(Users* users)
      : users_(*users), dice_(users->dice), model_(&users->store, &world_) {
    users_.open_namespaces({"a"});
    users_.put(Object::make(resources::namespaces(), "", "kube-node-lease"));
    for (std::size_t number = 0; number < kNodeNames; ++number) {
      if (dice_.percent(65)) add_node(number);
    }
    put_pod();
    edit_service_cidr();
    tasks_.spawn(run_kubelets());
  }

  void wire(Process& process) override {
    world_.starts.push_back(wall_time());
    const controller_manager::Settings settings{
        .controllers = {"nodelifecycle", "taint-eviction-controller", "nodeipam", "ttl",
                        "service-cidr-controller"},
        .nodes = {.monitor_period = 2s,
                  .monitor_grace_period = kGracePeriod,
                  .startup_grace_period = kGracePeriod + 6s,
                  .large_cluster_size = kLargeZone,
                  .eviction_rate = 1 / to_seconds(kTaintInterval),
                  .secondary_eviction_rate = 1 / to_seconds(kSlowTaintInterval),
                  .allocate_node_cidrs = true,
                  .cluster_cidr = std::string(kClusterCidr),
                  .service_cluster_ip_range = std::string(kServiceRange)}};
    std::vector<Controller> controllers = controller_manager::make_controllers(settings).value();
    for (Controller& controller : controllers) process.add(std::move(controller));
  }

  void edit() override {
    const std::size_t roll = dice_.below(100);
    if (roll < 18) return add_node(dice_.below(kNodeNames));
    if (roll < 38) return change_kubelet(name_of(dice_.below(kNodeNames)), dice_.below(4));
    if (roll < 43) return change_many_kubelets();
    if (roll < 63) return edit_node();
    if (roll < 76) return put_pod();
    if (roll < 86) return edit_service_cidr();
    if (roll < 96) return edit_address();
    if (!std::exchange(has_had_outage_, true)) tasks_.spawn(suffer_outage());
  }

  Result<> observe(const Commit& commit) override { return model_.observe(commit); }
  Result<> check_rest() override { return model_.check_rest(); }
  std::function<void()> back_up() override {
    return [this, go_back = backup_of(&model_)] {
      go_back();
      world_.outages.push_back(wall_time());
      model_.forget_rates();
    };
  }

 private:
  static std::string name_of(std::size_t number) { return fmt::format("n{}", number); }

  Task<> run_kubelets() {
    while (true) {
      co_await sleep_for(kRenewalPeriod);
      const Objects nodes = users_.store.all(resources::nodes());
      for (const auto& [key, node] : nodes) send_heartbeat(node.name());
    }
  }

  Task<> suffer_outage() {
    co_await sleep_for(dice_.up_to(20s));
    if (users_.network->is_down()) co_return;
    world_.outages.push_back(wall_time());
    if (dice_.percent(50)) {
      users_.network->go_down();
    } else {
      users_.network->refuse_requests();
    }
    co_await sleep_for(1s * dice_.below(80));
    users_.network->come_up();
  }

  // A kubelet posts its status only when that differs.
  void send_heartbeat(std::string_view name) {
    const Object* node = users_.store.find(resources::nodes(), Key("", name));
    if (node == nullptr || !world_.is_running(name) || users_.network->is_down()) return;
    const std::string_view status = unwell_.contains(name) ? "False" : "True";
    const std::string time = format_timestamp(wall_time(), 6);
    if (ready_status(*node) != status) {
      const Value ready =
          Value::map({{"type", "Ready"}, {"status", status}, {"lastHeartbeatTime", time}});
      users_.put_status(node->with({"status", "conditions"}, Value::array({ready})));
    }
    users_.put(Object::make(resources::leases(), "kube-node-lease", name)
                   .with({"spec", "renewTime"}, time));
  }

  void change_kubelet(const std::string& name, std::size_t how) {
    if (how < 2) {
      world_.stopped_until[name] = Timestamp::max();
      return;
    }
    if (!world_.is_running(name)) world_.stopped_until[name] = wall_time();
    if (how == 2) unwell_.insert(name);
    if (how == 3) unwell_.erase(name);
    send_heartbeat(name);
  }

  void change_many_kubelets() {
    const std::size_t how = dice_.below(4);
    const auto count = dice_.one_of<std::size_t>({4, 5, kNodeNames});
    for (std::size_t number = 0; number < count; ++number) change_kubelet(name_of(number), how);
  }

  // Some come with a range of their own, which may be malformed or outside the cluster's.
  void add_node(std::size_t number) {
    Object node = Object::make(resources::nodes(), "", name_of(number))
                      .with_label(kZoneLabel, number < 5 ? "a" : "b");
    // Any other write to a new Node would defeat one of its range that is late.
    if (dice_.percent(80)) node = node.with_annotation("node.alpha.kubernetes.io/ttl", "0");
    if (dice_.percent(15)) node = node.with_label("kubernetes.io/os", "linux");
    if (dice_.percent(15)) {
      const char* range = dice_.one_of({"10.0.1.0/24", "10.0.4.0/24", "10.9.0.0/24", "ten/24"});
      node = node.with({"spec", "podCIDRs"}, Value::array({range}));
    }
    users_.remove(node);
    users_.put(node);
    send_heartbeat(node.name());
  }

  void edit_node() {
    const auto node = users_.any(resources::nodes());
    if (!node) return;
    const std::size_t roll = dice_.below(10);
    if (roll < 2) return users_.remove(*node);
    if (roll < 4) return users_.put(node->with({"spec", "unschedulable"}, dice_.percent(70)));
    toggle_taint(node->key());
  }

  Task<> taint_for_a_while(Key key) {
    toggle_taint(key);
    co_await sleep_for(dice_.up_to(40s));
    toggle_taint(key);
  }

  void toggle_taint(const Key& key) {
    const Object* node = users_.store.find(resources::nodes(), key);
    if (node == nullptr) return;
    const auto known = node->at({"spec", "taints"}).items();
    std::vector<Value> taints(known.begin(), known.end());
    if (std::erase_if(taints, [](const Value& taint) { return taint["key"] == "drain"; }) == 0) {
      taints.push_back(Value::map({{"key", "drain"},
                                   {"effect", "NoExecute"},
                                   {"timeAdded", format_timestamp(wall_time())}}));
    }
    users_.put(node->with({"spec", "taints"}, Value::array(std::move(taints))));
  }

  void put_pod() {
    const auto node = users_.any(resources::nodes());
    if (!node) return;
    Object pod = Object::make(resources::pods(), "a", fmt::format("p{}", dice_.below(5)))
                     .with({"spec", "nodeName"}, node->name());
    Value toleration = Value::map({{"operator", "Exists"}});
    if (dice_.percent(75)) toleration = toleration.with("tolerationSeconds", dice_.one_of({3, 30}));
    if (dice_.percent(85)) pod = pod.with({"spec", "tolerations"}, Value::array({toleration}));
    users_.remove(pod);
    users_.put(pod);
    const Value ready = Value::map({{"type", "Ready"}, {"status", "True"}});
    users_.put_status(pod.with({"status", "conditions"}, Value::array({ready})));
    if (dice_.percent(50)) tasks_.spawn(taint_for_a_while(node->key()));
  }

  void edit_service_cidr() {
    const std::size_t number = dice_.below(3);
    const Object cidr =
        Object::make(ServiceCIDR::resource(), "", fmt::format("c{}", number))
            .with({"spec", "cidrs"}, Value::array({fmt::format("10.96.{}.0/24", number / 2)}));
    if (!users_.store.create(Actor::user, cidr)) users_.remove(cidr);
  }

  // The API server gives out the addresses of a ServiceCIDR that is ready and not being deleted.
  void edit_address() {
    const Object address =
        Object::make(IPAddress::resource(), "", fmt::format("10.96.{}.7", dice_.below(2)))
            .with_label("ipaddress.kubernetes.io/managed-by", "ipallocator.k8s.io");
    if (dice_.percent(25)) return users_.remove(address);
    for (const auto& [key, cidr] : users_.store.all(ServiceCIDR::resource())) {
      if (holds_address(cidr, address.name()) && ready_status(cidr) == "True" &&
          !cidr.is_deleting())
        return users_.put(address);
    }
  }

  Users& users_;
  Dice& dice_;
  World world_;
  Model model_;
  // The kubelets that say that their Nodes are not ready.
  std::set<std::string, std::less<>> unwell_;
  bool has_had_outage_ = false;
  Scope tasks_;
};

}  // namespace

std::unique_ptr<Scenario> make_nodes(Users* users) { return std::make_unique<NodeScenario>(users); }

}  // namespace keelson::simulation::nodes
