#include <variant>

#include "apps/policy/engine/cel/cel_rule.h"
#include "apps/policy/engine/cel/object_template.h"
#include "apps/policy/engine/generated.h"

namespace keelson::policy {
namespace {

// An entry of `generate`.
using GenerateEntry = std::variant<cel::Program, ObjectTemplate>;

Result<GenerateEntry> compile_generate_entry(const CelCompiler& compiler, const Field& entry) {
  if (entry["expression"].text().empty() == !entry["template"]) {
    return entry.fault("needs exactly one of expression and template");
  }
  if (entry["template"]) {
    KEELSON_TRY(ObjectTemplate objects, ObjectTemplate::compile(compiler, entry["template"]));
    return GenerateEntry(std::move(objects));
  }
  KEELSON_TRY(cel::Program program, compiler.compile(entry["expression"]));
  return GenerateEntry(std::move(program));
}

Result<> run_generate_entry(const GenerateEntry& entry, CelScope& scope) {
  if (const auto* program = std::get_if<cel::Program>(&entry)) {
    KEELSON_CHECK(scope.evaluate(*program));
    return {};
  }
  const auto objects = std::get<ObjectTemplate>(entry).render(scope);
  if (!objects) return objects.error().within("failed to render generation template");
  for (const Value& object : *objects) {
    std::string_view ns = object.at({"metadata", "namespace"}).as_string();
    if (ns.empty()) ns = scope.evaluation().policy().ns;
    KEELSON_CHECK(generate_into(scope.evaluation(), ns, object, scope.generated()));
  }
  return {};
}

class GeneratingRule : public CelRule {
 public:
  GeneratingRule(Frame frame, std::vector<GenerateEntry> entries, NamedPrograms annotations)
      : CelRule(std::move(frame)),
        entries_(std::move(entries)),
        annotations_(std::move(annotations)) {}

 private:
  Result<> apply(CelScope& scope) const override {
    for (const GenerateEntry& entry : entries_) KEELSON_CHECK(run_generate_entry(entry, scope));
    Value properties;
    for (const NamedProgram& annotation : annotations_) {
      KEELSON_TRY(const Value text, scope.evaluate_json(annotation.program));
      if (!text.as_string().empty()) properties = properties.with(annotation.name, text);
    }
    RuleResult& result = scope.evaluation().report(Status::pass, "policy evaluated successfully");
    result.generated = std::move(scope.generated());
    result.properties = std::move(properties);
    return {};
  }

  std::vector<GenerateEntry> entries_;
  NamedPrograms annotations_;
};

}  // namespace

CompiledCelRule compile_generating_rule(const Field& spec) {
  CelCompiler compiler(Dialect::kyverno, RuleType::generate);
  KEELSON_TRY(auto frame, CelRule::Frame::compile(compiler, spec, RuleType::generate));
  KEELSON_TRY(auto entries, compile_each<GenerateEntry>(spec["generate"], [&](const Field& entry) {
                return compile_generate_entry(compiler, entry);
              }));
  NamedPrograms annotations;
  for (const Field& annotation : spec["auditAnnotations"].items()) {
    KEELSON_TRY(cel::Program program, compiler.compile(annotation["valueExpression"]));
    annotations.push_back({annotation["key"].text(), std::move(program)});
  }
  const auto is_enabled = [&](std::string_view key) {
    return spec.value().at({"evaluation", key, "enabled"}).as_bool();
  };
  frame.traits.covers_existing = is_enabled("generateExisting");
  frame.traits.synchronizes = is_enabled("synchronize");
  frame.traits.orphans_on_policy_delete = is_enabled("orphanDownstreamOnPolicyDelete");
  return std::make_unique<const GeneratingRule>(std::move(frame), std::move(entries),
                                                std::move(annotations));
}

}  // namespace keelson::policy
