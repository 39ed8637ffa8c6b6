#include "apps/policy/engine/cel/mutations.h"

#include "keelson/base/text.h"
#include "keelson/value/patch.h"

#include "apps/policy/engine/cel/apply_configuration.h"

namespace keelson::policy {
namespace {

// Whether it sets something that a controller has in its Pod template.
bool configures_pod(std::string_view expression) {
  return trim(expression).starts_with("Object{") || expression.contains("Object.spec") ||
         expression.contains("Object.metadata.");
}

// As the API server patches: `replace` also adds a key, and a failed test leaves all as it was.
Result<Value> apply_operations(const Value& object, const Value& operations) {
  if (!operations.is_array()) return fail("the expression must give a list of JSONPatch");
  const JsonPatchOptions options{.negative_indices = true, .missing_tests_as_null = true};
  Result<Value> patched = apply_json_patch(object, operations, options);
  if (!patched && patched.error().reason() == "Missing") {
    std::vector<Value> lenient(operations.items().begin(), operations.items().end());
    for (Value& one : lenient) {
      const std::string_view path = one["path"].as_string();
      const bool is_index = parse_integer(path.substr(path.rfind('/') + 1)) || path.ends_with("/-");
      if (one["op"].as_string() == "replace" && !is_index) one = one.with("op", "add");
    }
    patched = apply_json_patch(object, Value::take_array(lenient), options);
  }
  if (patched) return patched;
  if (patched.error().reason() == "TestFailed") return object;
  return patched.error().within("JSON Patch");
}

}  // namespace

Result<Mutations> Mutations::compile(const CelCompiler& compiler, const Field& mutations,
                                     std::string_view template_path) {
  Mutations compiled;
  for (const Field& one : mutations.items()) {
    const bool is_json_patch = one["patchType"].text() == "JSONPatch";
    const Field body = one[is_json_patch ? "jsonPatch" : "applyConfiguration"];
    if (!body) return body.fault("is required by the patchType");
    KEELSON_TRY(cel::Program program, compiler.compile(body["expression"]));
    const std::string_view path = configures_pod(program.text()) ? template_path : "";
    compiled.mutations_.push_back({std::move(program), is_json_patch, std::string(path)});
  }
  return compiled;
}

Result<Value> Mutations::Mutation::apply(CelScope& scope) const {
  KEELSON_TRY(Value patch, scope.evaluate_json(program));
  if (is_json_patch) return apply_operations(scope.object(), patch);
  if (!path.empty() && patch.is_map()) {
    const std::vector<std::string_view> keys = split(path, '.');
    for (auto key = keys.rbegin(); key != keys.rend(); ++key) patch = Value::map({{*key, patch}});
  }
  return apply_configuration(
      scope.object(), patch,
      scope.dialect() == Dialect::kyverno && !scope.evaluation().policy().uses_server_side_apply
          ? Atomics::refuse
          : Atomics::replace);
}

Result<Value> Mutations::apply(CelScope& scope) const {
  for (const Mutation& mutation : mutations_) {
    KEELSON_TRY(Value patched, mutation.apply(scope));
    if (!patched.is_map()) return fail("the patched object is not a map");
    scope.set_object(std::move(patched));
  }
  return scope.object();
}

}  // namespace keelson::policy
