#include "tests/simulation/endpoints_model.h"

#include <algorithm>

#include "keelson/base/text.h"
#include "keelson/value/json.h"

#include "apps/endpoints/names.h"
#include "tests/simulation/scenario.h"

namespace keelson::simulation {
namespace {

// One line for each address, in any order and any packing.
using Lines = std::vector<std::string>;

std::string line_of(std::initializer_list<Value> facts) { return to_json(Value::array(facts)); }

Result<> compare_lines(const Object& service, std::string_view what, Lines found, Lines wanted) {
  std::ranges::sort(found);
  std::ranges::sort(wanted);
  if (found == wanted) return {};
  return finding(
      kWrongState, service,
      fmt::format("has {} {{{}}}, not {{{}}}", what, join(found, " "), join(wanted, " ")));
}

bool has_selector(const Object& service) { return service["spec"]["selector"].size() > 0; }
bool publishes_all(const Object& service) {
  return service["spec"]["publishNotReadyAddresses"].as_bool();
}
bool is_ready(const Object& pod) { return pod["status"]["conditions"][0]["status"] == "True"; }
const Value& address_of(const Object& pod) { return pod["status"]["podIPs"][0]["ip"]; }

Value port_of(const Object& service, const Object& pod) {
  const Value& target = service["spec"]["ports"][0]["targetPort"];
  return target.is_string() ? pod["spec"]["containers"][0]["ports"][0]["containerPort"] : target;
}

bool is_generated(const Object& object) {
  const auto manager = object.label(endpoints::kSliceManagerLabel);
  if (object.kind() == "EndpointSlice") {
    return manager == endpoints::kSliceManager || manager == endpoints::kMirrorManager;
  }
  return object.label(endpoints::kEndpointsManagerLabel) == endpoints::kEndpointsManager;
}

Lines lines_of_endpoints(const Object& object) {
  Lines lines;
  for (const Value& subset : object["subsets"].items()) {
    for (const bool ready : {true, false}) {
      for (const Value& address : subset[ready ? "addresses" : "notReadyAddresses"].items()) {
        lines.push_back(line_of(
            {address["ip"], subset["ports"][0]["port"], address["targetRef"]["uid"], ready}));
      }
    }
  }
  return lines;
}

Lines lines_of_slices(const std::vector<Object>& slices, bool in_full) {
  Lines lines;
  for (const Object& slice : slices) {
    for (const Value& endpoint : slice["endpoints"].items()) {
      const Value& state = endpoint["conditions"];
      lines.push_back(line_of({endpoint["addresses"][0], slice["ports"][0]["port"],
                               endpoint["targetRef"]["uid"], state["ready"]}));
      if (!in_full) continue;
      lines.back() += line_of({state["serving"], state["terminating"], endpoint["zone"],
                               endpoint["hints"]["forZones"][0]["name"]});
    }
  }
  return lines;
}

}  // namespace

Result<> EndpointsModel::observe(const Commit& commit) {
  const Object& object = commit.before ? *commit.before : commit.latest();
  if (object.kind() == "Service" && has_selector(commit.latest())) selecting_.insert(object.key());
  if (commit.actor != Actor::program || is_generated(object)) return {};
  // A selector hands the Endpoints of its name to the controller, and a cache may be stale.
  const bool deletes = !commit.after || commit.after->is_deleting() != object.is_deleting();
  if (object.kind() == "Endpoints" && !deletes && selecting_.contains(object.key())) return {};
  return finding(kTrespass, object, "is a user's, and was written");
}

std::vector<Object> EndpointsModel::pods_of(const Object& service) const {
  std::vector<Object> pods;
  for (const auto& [key, pod] : store_->all(resources::pods())) {
    if (key.ns() == service.ns() && pod.labels()["app"] == service["spec"]["selector"]["app"] &&
        pod["status"]["phase"] == "Running") {
      pods.push_back(pod);
    }
  }
  return pods;
}

std::vector<Object> EndpointsModel::slices_of(const Key& service, std::string_view manager) const {
  std::vector<Object> slices;
  for (const auto& [key, slice] : store_->all(endpoints::slices_resource())) {
    if (key.ns() == service.ns() && slice.label(endpoints::kServiceNameLabel) == service.name() &&
        slice.label(endpoints::kSliceManagerLabel) == manager) {
      slices.push_back(slice);
    }
  }
  return slices;
}

Result<> EndpointsModel::check_rest() const {
  for (const auto& [key, service] : store_->all(resources::services())) {
    KEELSON_CHECK(check_mirror(service));
    if (!has_selector(service)) continue;
    KEELSON_CHECK(check_endpoints(service));
    KEELSON_CHECK(check_slices(service));
  }
  for (const Resource& output : {endpoints::endpoints_resource(), endpoints::slices_resource()}) {
    for (const auto& [key, object] : store_->all(output)) {
      const Key service(key.ns(), object.label(endpoints::kServiceNameLabel).value_or(key.name()));
      if (is_generated(object) && store_->find(resources::services(), service) == nullptr) {
        return finding(kWrongState, object, "has outlived its Service");
      }
    }
  }
  return {};
}

Result<> EndpointsModel::check_endpoints(const Object& service) const {
  const Object* found = store_->find(endpoints::endpoints_resource(), service.key());
  if (found == nullptr || found->labels()["tier"] != service.labels()["tier"]) {
    return finding(kWrongState, service, "has no Endpoints with its labels");
  }
  Lines wanted;
  for (const Object& pod : pods_of(service)) {
    if (pod.is_deleting() && !publishes_all(service)) continue;
    wanted.push_back(line_of({address_of(pod), port_of(service, pod), pod.uid(),
                              is_ready(pod) || publishes_all(service)}));
  }
  return compare_lines(service, "Endpoints", lines_of_endpoints(*found), wanted);
}

Result<> EndpointsModel::check_slices(const Object& service) const {
  const std::vector<Object> slices = slices_of(service.key(), endpoints::kSliceManager);
  const auto is_sound = [&](const Object& slice) {
    return slice.is_controlled_by(service) && slice["endpoints"].size() <= slice_size_ &&
           slice.labels()["tier"] == service.labels()["tier"];
  };
  if (slices.empty() || !std::ranges::all_of(slices, is_sound)) {
    return finding(kWrongState, service, "has no slice, or one of the wrong size, owner or labels");
  }
  Lines wanted;
  for (const Object& pod : pods_of(service)) {
    const Object* node =
        store_->find(resources::nodes(), Key("", pod["spec"]["nodeName"].as_string()));
    if (node == nullptr && !publishes_all(service)) continue;
    const Value zone = node != nullptr ? node->labels()["topology.kubernetes.io/zone"] : Value();
    const bool ready = publishes_all(service) || (is_ready(pod) && !pod.is_deleting());
    const bool is_hinted = ready && service["spec"].contains("trafficDistribution");
    wanted.push_back(line_of({address_of(pod), port_of(service, pod), pod.uid(), ready}) +
                     line_of({is_ready(pod), pod.is_deleting(), zone, is_hinted ? zone : Value()}));
  }
  return compare_lines(service, "slices", lines_of_slices(slices, true), wanted);
}

Result<> EndpointsModel::check_mirror(const Object& service) const {
  const Object* source = store_->find(endpoints::endpoints_resource(), service.key());
  const bool is_mirrored =
      source != nullptr && !has_selector(service) && !source->label(endpoints::kSkipMirrorLabel);
  return compare_lines(service, "mirrored slices",
                       lines_of_slices(slices_of(service.key(), endpoints::kMirrorManager), false),
                       is_mirrored ? lines_of_endpoints(*source) : Lines());
}

}  // namespace keelson::simulation
