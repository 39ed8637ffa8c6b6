#include "apps/policy/engine/gzip.h"
#include "apps/policy/engine/verify/signed_manifest.h"
#include "tests/fuzz/targets.h"

namespace keelson::fuzz {

Verdict signed_manifest(std::string_view input) {
  // A fuzzer cannot keep a gzip's checksum right, so the input is also tried as the tar inside one.
  KEELSON_TRY(const std::string packed, policy::gzip(input, (2 * input.size()) + 1024));
  bool is_taken = false;
  for (const std::string_view message : {input, std::string_view(packed)}) {
    const auto manifests = policy::read_signed_manifests(message);
    if (!manifests || manifests->empty()) continue;
    is_taken = true;
    const Value& first = manifests->front();
    const Value changed = first.with("kind", std::string(first["kind"].as_string()) + "x");
    if (policy::manifest_differences(first, changed, "a", Value()).size() == 0) {
      return Error("an object of another kind passes for the manifest");
    }
    std::ignore = policy::manifest_differences(first, manifests->back(), "a", Value());
  }
  return is_taken;
}

}  // namespace keelson::fuzz
