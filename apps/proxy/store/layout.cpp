#include "apps/proxy/store/layout.h"

#include <algorithm>
#include <array>

#include "keelson/base/text.h"
#include "keelson/value/json.h"

namespace keelson::proxy {

Layout::Layout(Resource resource, const Value& list, Encoding kept)
    : resource_(std::move(resource)),
      list_kind_(list["kind"].as_string()),
      is_custom_(list["metadata"].contains("continue")),
      opening_(fmt::format(R"({{"kind":{},"apiVersion":{},)", to_json(resource_.kind),
                           to_json(resource_.api_version()))),
      api_version_(resource_.api_version()) {
  if (kept == Encoding::protobuf) {
    const bool is_known = !is_custom_ && protobuf::knows(protobuf_type(false));
    protobuf_part_ = is_known ? ProtobufPart::whole : ProtobufPart::metadata;
  }
  constexpr auto kSelectable = std::to_array<Field>({
      {"pods", "spec.nodeName"},
      {"pods", "spec.restartPolicy"},
      {"pods", "spec.schedulerName"},
      {"pods", "spec.serviceAccountName"},
      {"pods", "spec.hostNetwork", "false"},
      {"pods", "status.phase"},
      {"pods", "status.podIP"},
      {"pods", "status.nominatedNodeName"},
      {"secrets", "type"},
      {"namespaces", "status.phase"},
      {"nodes", "spec.unschedulable", "false"},
      {"services", "spec.clusterIP"},
      {"services", "spec.type"},
      {"events", "involvedObject.apiVersion"},
      {"events", "involvedObject.fieldPath"},
      {"events", "involvedObject.kind"},
      {"events", "involvedObject.name"},
      {"events", "involvedObject.namespace"},
      {"events", "involvedObject.resourceVersion"},
      {"events", "involvedObject.uid"},
      {"events", "reason"},
      {"events", "reportingComponent"},
      {"events", "type"},
      {"jobs.batch", "status.successful", "0", "status.succeeded"},
      {"replicationcontrollers", "status.replicas", "0"},
      {"certificatesigningrequests.certificates.k8s.io", "spec.signerName"},
  });
  const std::string name = resource_.qualified_name();
  for (const Field& field : kSelectable) {
    if (field.resource == name) fields_.push_back(field);
  }
  node_field_ = find_field("spec.nodeName");
}

protobuf::Type Layout::protobuf_type(bool metadata_only) const {
  return metadata_only ? protobuf::kPartialObjectMetadata
                       : protobuf::Type{api_version_, resource_.kind};
}

Value Layout::fields_of(const Value& object) const {
  if (fields_.empty()) return {};
  std::vector<Value> texts;
  for (const Field& field : fields_) {
    const Value* found = &object;
    for (const std::string_view step : split(field.path.empty() ? field.name : field.path, '.')) {
      found = &(*found)[step];
    }
    if (found->is_null()) {
      texts.emplace_back(field.when_absent);
    } else {
      texts.push_back(found->is_string() ? *found : Value(to_json(*found)));
    }
  }
  return Value::array(std::move(texts));
}

std::optional<std::size_t> Layout::find_field(std::string_view name) const {
  const auto found = std::ranges::find(fields_, name, &Field::name);
  if (found == fields_.end()) return std::nullopt;
  return static_cast<std::size_t>(found - fields_.begin());
}

}  // namespace keelson::proxy
