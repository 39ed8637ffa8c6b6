#include "keelson/api/schema.h"

#include "apps/policy/engine/classic/classic_rule.h"
#include "apps/policy/engine/generated.h"

namespace keelson::policy {
namespace {

// Works out the objects of one `data`, `clone` or `cloneList` whose variables are substituted.
class Generator {
 public:
  Generator(Evaluation& evaluation, const Value& generate_spec, std::vector<Generated>& generated)
      : evaluation_(evaluation),
        generate_spec_(generate_spec),
        ns_(generate_spec["namespace"].as_string()),
        generated_(generated) {}

  Result<> run() {
    if (generate_spec_["clone"].size() > 0) return clone();
    for (const Value& kind : generate_spec_["cloneList"]["kinds"].items()) {
      KEELSON_CHECK(clone_all(kind.as_string()));
    }
    return generate_spec_["cloneList"]["kinds"].size() > 0 ? Result<>() : data();
  }

 private:
  Result<> add(Result<Generated> one) {
    if (!one) return one.error();
    generated_.push_back(*std::move(one));
    return {};
  }

  Result<> data() {
    Value object = generate_spec_.contains("data") ? generate_spec_["data"] : Value::map();
    if (!object.is_map()) return fail("data must be a map, not {}", type_name(object));
    if (object["kind"].as_string().empty()) object = object.with("kind", generate_spec_["kind"]);
    if (!generate_spec_["apiVersion"].as_string().empty()) {
      object = object.with("apiVersion", generate_spec_["apiVersion"]);
    } else if (const BuiltinKind* builtin = find_builtin_name(object["kind"].as_string())) {
      object = object.with("apiVersion", builtin->resource().api_version());
    }
    object = object.with({"metadata", "name"}, generate_spec_["name"]);
    return add(generate_object(evaluation_, ns_.empty()
                                                ? object.without({"metadata", "namespace"})
                                                : object.with({"metadata", "namespace"}, ns_)));
  }

  Result<> clone() {
    const std::string_view source_ns = generate_spec_["clone"]["namespace"].as_string();
    const std::string_view source_name = generate_spec_["clone"]["name"].as_string();
    const std::string_view name = generate_spec_["name"].as_string();
    if (source_ns == ns_ && source_name == name) return {};
    const Result<Value> source =
        evaluation_.cluster().get(generate_spec_["apiVersion"].as_string(),
                                  generate_spec_["kind"].as_string(), source_ns, source_name);
    if (!source) return source.error().within("failed to read the source");
    return add(generate_clone(evaluation_, *source, ns_, name));
  }

  // `kind` is "Secret", "v1/Secret" or "apps/v1/Deployment".
  Result<> clone_all(std::string_view kind) {
    const Value& list = generate_spec_["cloneList"];
    const std::size_t slash = kind.rfind('/');
    const std::string_view api_version = kind.contains('/') ? kind.substr(0, slash) : "";
    KEELSON_TRY(const LabelSelector labels, LabelSelector::from_value(list["selector"]));
    KEELSON_TRY(const auto sources,
                evaluation_.cluster().select(api_version, kind.substr(slash + 1),
                                             list["namespace"].as_string(), labels));
    for (const Value& source : sources) {
      const Value& metadata = source["metadata"];
      if (metadata["namespace"].as_string() == ns_) continue;
      KEELSON_CHECK(add(generate_clone(evaluation_, source, ns_, metadata["name"].as_string())));
    }
    return {};
  }

  Evaluation& evaluation_;
  const Value& generate_spec_;
  std::string_view ns_;
  std::vector<Generated>& generated_;
};

// What to generate: from the rule itself, or from one entry of its foreach.
struct GenerateSpec {
  static Result<GenerateSpec> compile(const Field& owner) {
    const Value& written = owner.value();
    const bool lists = written["cloneList"]["kinds"].size() > 0;
    const bool clones = written["clone"].size() > 0;
    if ((lists && clones) || ((lists || clones) && written["data"].size() > 0)) {
      return owner.fault("can have only one of data, clone and cloneList");
    }
    if (!lists && (!owner["kind"] || !owner["name"])) return owner.fault("needs a kind and a name");
    GenerateSpec compiled;
    if (owner["list"]) {
      KEELSON_TRY(compiled.loop, ElementLoop::compile(owner, 0));
    }
    Value fields = written.without("list").without("context").without("preconditions");
    if (written["data"].is_null()) fields = fields.without("data");
    KEELSON_TRY(compiled.fields, owner.blame(Template::compile(fields)));
    return compiled;
  }

  Result<> make(Variables& variables, std::vector<Generated>& generated) const {
    const Result<Value> generate_spec = fields.render(variables);
    if (!generate_spec) return generate_spec.error().within("variable substitution failed");
    return Generator(variables.evaluation(), *generate_spec, generated).run();
  }

  // One element's error does not hold back the others.
  Result<> make_all(Variables& variables, std::vector<Generated>& generated) const {
    if (!loop) return make(variables, generated);
    KEELSON_TRY(const ElementLoop::Elements elements, loop->elements(variables));
    Result<> outcome;
    for (std::size_t i = 0; i < elements.list.size(); ++i) {
      const Variables::Block block(variables);
      const std::optional<Outcome> stop = loop->enter(elements, i, variables);
      if (stop && stop->status == Status::skip) continue;
      Result<> made = stop ? Error(stop->message) : make(variables, generated);
      if (outcome) outcome = std::move(made);
    }
    return outcome;
  }

  std::optional<ElementLoop> loop;
  Template fields;
};

class GenerateRule : public ClassicRule {
 public:
  GenerateRule(Frame frame, std::vector<GenerateSpec> recipes)
      : ClassicRule(std::move(frame)), recipes_(std::move(recipes)) {}

 private:
  void apply(Variables& variables, Excepted /*excepted*/) const override {
    std::vector<Generated> generated;
    Outcome outcome;
    for (const GenerateSpec& generate_spec : recipes_) {
      const Result<> made = generate_spec.make_all(variables, generated);
      if (!made && outcome.status == Status::pass) outcome = Outcome::of(made.error());
    }
    report(variables, std::move(outcome)).generated = std::move(generated);
  }

  std::vector<GenerateSpec> recipes_;
};

}  // namespace

CompiledRule compile_generate_rule(ClassicRule::Frame frame, const Field& rule, const Field& spec) {
  const Field generate = rule["generate"];
  KEELSON_TRY(auto recipes, compile_each<GenerateSpec>(generate["foreach"], GenerateSpec::compile));
  if (recipes.empty()) {
    KEELSON_TRY(GenerateSpec generate_spec, GenerateSpec::compile(generate));
    recipes.push_back(std::move(generate_spec));
  }
  const Value& written = generate.value();
  frame.traits.type = RuleType::generate;
  frame.traits.covers_existing =
      written["generateExisting"].as_bool(spec.value()["generateExisting"].as_bool(
          spec.value()["generateExistingOnPolicyUpdate"].as_bool()));
  frame.traits.synchronizes = written["synchronize"].as_bool();
  frame.traits.orphans_on_policy_delete = written["orphanDownstreamOnPolicyDelete"].as_bool();
  return std::make_unique<const GenerateRule>(std::move(frame), std::move(recipes));
}

}  // namespace keelson::policy
