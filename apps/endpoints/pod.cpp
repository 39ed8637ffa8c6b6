#include "apps/endpoints/pod.h"

#include <span>
#include <vector>

#include "keelson/cache/cache.h"

#include "apps/endpoints/fields.h"

namespace keelson::endpoints {
namespace {

// Named ports lie in one flat array, which takes a third of the memory of a map for each.
constexpr std::size_t kPortFields = 3;

void append_named_ports(const Value& container, std::vector<Value>& fields) {
  for (const Value& port : container["ports"].items()) {
    if (!port.contains("name")) continue;
    fields.insert(fields.end(), {port["name"], port["protocol"], port["containerPort"]});
  }
}

Value named_ports(const Value& spec) {
  std::vector<Value> fields;
  for (const Value& container : spec["containers"].items()) append_named_ports(container, fields);
  for (const Value& container : spec["initContainers"].items()) {
    if (container["restartPolicy"].as_string() == "Always") append_named_ports(container, fields);
  }
  return fields.empty() ? Value() : Value::array(std::move(fields));
}

Member address_member(const Value& pod_ip) {
  const auto address = canonical_address(pod_ip["ip"].as_string());
  if (!address) return {"flaw", address.error().message()};
  return {family_name(family_of(*address)), *address};
}

}  // namespace

Object Pod::project(const Object& pod) {
  const Value& spec = pod["spec"];
  const Value& status = pod["status"];
  const std::string_view phase = status["phase"].as_string();
  Object identity = identity_of(pod);
  if (status["podIPs"].size() == 0 || phase == "Succeeded" || phase == "Failed") return identity;

  const Value readiness = ready_condition(pod);
  std::vector<Member> members = {{"apiVersion", identity["apiVersion"]},
                                 {"kind", identity["kind"]},
                                 {"metadata", identity.metadata().with("labels", pod.labels())},
                                 {"node", spec["nodeName"]},
                                 {"ready", readiness["status"].as_string() == "True"},
                                 {"since", readiness["lastTransitionTime"]},
                                 {"hostname", spec["hostname"]},
                                 {"subdomain", spec["subdomain"]},
                                 {"ports", named_ports(spec)}};
  for (const Value& pod_ip : status["podIPs"].items()) members.push_back(address_member(pod_ip));
  std::erase_if(members, [](const Member& member) { return member.value.is_null(); });
  return Object(Value::map(std::move(members)));
}

Value Pod::hostname_in(std::string_view service) const {
  return cached_["subdomain"].as_string() == service ? cached_["hostname"] : Value();
}

std::optional<std::int64_t> Pod::named_port(std::string_view name,
                                            std::string_view protocol) const {
  for (auto rest = cached_["ports"].items(); !rest.empty(); rest = rest.subspan(kPortFields)) {
    if (rest[0].as_string() == name && rest[1].as_string() == protocol) return rest[2].as_integer();
  }
  return std::nullopt;
}

Value Pod::reference() const {
  const Value& metadata = cached_.metadata();
  return Value::map({{"kind", "Pod"},
                     {"name", metadata["name"]},
                     {"namespace", metadata["namespace"]},
                     {"uid", metadata["uid"]}});
}

}  // namespace keelson::endpoints
