#include "apps/policy/engine/cel/declarations.h"

#include "keelson/expr/cel_admission.h"

namespace keelson::policy {
namespace {

// Kyverno lets orValue() be called on any value, at the price of its result's type.
constexpr std::string_view kKyvernoSignatures = R"(
.orValue(dyn, dyn) dyn
.Get|.get(globalcontext.Context, $) dyn for string string,string
.Get|.get(http.Context, $) any for string string,map(string,string)
.Post|.post(http.Context, string, $) any for any any,map(string,string)
.Client|.client(http.Context, string) http.Context
.ToGVR|.toGVR(resource.Context, string, string) schema.GroupVersionResource
.Post|.post(resource.Context, string, string, map(string, any)) map(string, any)
.GetMetadata|.getMetadata(imagedata.Context, string) dyn
image|parseImageReference(string) kyverno.image
isImage(string) bool
.registry|.repository|.identifier|.tag|.digest(kyverno.image) string
.containsDigest(kyverno.image) bool
md5|sha1|sha256|hash.md5|hash.sha1|hash.sha256|random|random.random(string) string
random|random.random() string
.unmarshal(json.Json, dyn) dyn
.marshal(json.Json, dyn) string
json.encode(dyn) string
.parse(yaml.Yaml, string) dyn
x509.decode(string) dyn
gzip.compress(dyn) bytes
gzip.decompress(bytes) string
math.round(double, int) double
time.now() timestamp
time.toCron(timestamp) string
time.truncate(timestamp, duration) timestamp
listObjToMap|transform.listObjToMap(list(dyn), list(dyn), string, string) map(dyn, dyn)
)";

constexpr std::string_view kClusterWideSignatures = R"(
.Get|.get(resource.Context, $, string, string) map(string, any) for string,string schema.GroupVersionResource
.List|.list(resource.Context, $, string) map(string, any) for string,string schema.GroupVersionResource
.List|.list(resource.Context, $, string, map(string, string)) map(string, any) for string,string schema.GroupVersionResource
.Post|.post(resource.Context, string, string, string, map(string, any)) map(string, any)
.Apply|.apply(generator.Context, string, list(map(string, any))) bool
)";

// A namespaced policy's calls name no namespace.
constexpr std::string_view kNamespacedSignatures = R"(
.Get|.get(resource.Context, $, string) map(string, any) for string,string schema.GroupVersionResource
.List|.list(resource.Context, $) map(string, any) for string,string schema.GroupVersionResource
.List|.list(resource.Context, $, map(string, string)) map(string, any) for string,string schema.GroupVersionResource
.Apply|.apply(generator.Context, list(map(string, any))) bool
)";

constexpr std::string_view kImageSignatures = R"(
verifyImageSignatures(string, list(dyn)) int
verifyAttestationSignatures(string, string, list(dyn)) int
extractPayload(string, string) dyn
getImageData(string) dyn
)";

cel::Declarations for_rule_type(cel::Declarations declared, RuleType type) {
  declared.mutation_types = type == RuleType::mutate;
  if (declared.mutation_types) declared.add_functions("jsonpatch.escapeKey(string) string");
  return declared;
}

}  // namespace

cel::Declarations kubernetes_declarations(RuleType type) {
  return for_rule_type(cel::admission_declarations(), type);
}

cel::Declarations kyverno_declarations(RuleType type, bool namespaced) {
  cel::Declarations declared = for_rule_type(cel::request_declarations(), type);
  declared.variables.merge(cel::Declarations::parse_types(
      "exceptions libs.Exception; resource resource.Context; globalContext globalcontext.Context;"
      "http http.Context; image imagedata.Context; json json.Json; yaml yaml.Yaml"));
  declared.objects["libs.Exception"] =
      cel::Declarations::parse_types("allowedImages list(string); allowedValues list(string)");
  declared.objects["user.ServiceAccount"] =
      cel::Declarations::parse_types("Name string; Namespace string");
  declared.objects["kubernetes.AdmissionRequest"].merge(
      cel::Declarations::parse_types("object dyn; oldObject dyn"));
  declared.add_functions(kKyvernoSignatures);
  declared.add_functions(namespaced ? kNamespacedSignatures : kClusterWideSignatures);
  if (namespaced) declared.variables.erase("http");
  if (type == RuleType::verify_images) {
    declared.variables.merge(cel::Declarations::parse_types(
        "images map(string, list(string)); attestors map(string, dyn);"
        "attestations map(string, string)"));
    declared.add_functions(kImageSignatures);
  }
  if (type == RuleType::generate) {
    declared.variables.emplace("generator", cel::Type{"generator.Context"});
    declared.mixed_literals = true;
  } else if (type != RuleType::remove) {
    declared.add_functions(
        "parseServiceAccount|user.parseServiceAccount(string) user.ServiceAccount");
  }
  return declared;
}

}  // namespace keelson::policy
