#include "apps/policy/engine/cel/expression.h"

#include <algorithm>
#include <array>

#include "keelson/base/text.h"
#include "keelson/value/json.h"

#include "apps/policy/engine/cel/image_library.h"
#include "apps/policy/engine/cel/libraries.h"

namespace keelson::policy {
namespace {

// The indices of the names that every rule has. Its own variables follow.
enum class Slot : std::uint8_t {
  object,
  old_object,
  request,
  ns,
  extra,
  variables,
  authorizer,
  request_resource,
  images,
  attestors,
  attestations,
  count
};
constexpr std::size_t kFirstVariable = std::to_underlying(Slot::count);

Error blame_expression(const Field& field, const Error& error) {
  return Error(field.fault(error.message()).message(), kBadExpression, error.code());
}

Value describe_request(const Request& request, const Value& object) {
  const Resource& resource = request.resource;
  const Value common = Value::map({{"group", resource.group}, {"version", resource.version}});
  const Value kind = common.with("kind", resource.kind);
  const Value plural = common.with("resource", resource.plural);
  const Value& user = request.requester.user_info;
  std::vector<Member> members = {{"uid", ""},           {"kind", kind},
                                 {"requestKind", kind}, {"dryRun", false},
                                 {"resource", plural},  {"requestResource", plural},
                                 {"options", Value()}};
  const auto add_text = [&](std::string_view key, std::string_view text) {
    if (!text.empty()) members.push_back({key, text});
  };
  add_text("name", request.subject().at({"metadata", "name"}).as_string());
  add_text("namespace", request.ns);
  add_text("subResource", request.subresource);
  std::ranges::copy(request.admission.members(), std::back_inserter(members));
  members.insert(members.end(), {{"operation", operation_name(request.operation)},
                                 {"userInfo", user.is_map() ? user : Value::map()},
                                 {"object", object},
                                 {"oldObject", request.old_object}});
  return Value::take_map(members);
}

// One line for --explain. A list or a map may hold a Secret's data, so only its size is shown.
std::string describe_outcome(const Result<cel::Datum>& outcome) {
  if (!outcome) return "error: " + outcome.error().message();
  const Value* json = outcome->json();
  if (json == nullptr || json->is_string()) return fmt::format("a {}", outcome->type_name());
  if (json->is_array() || json->is_map()) {
    return fmt::format("a {} of {}", outcome->type_name(), json->size());
  }
  return to_json(*json);
}

std::string on_one_line(std::string_view text) {
  std::string line;
  for (const std::string_view piece : split(trim(text), '\n')) {
    line.append(line.empty() ? "" : " ").append(trim(piece));
  }
  return line;
}

}  // namespace

CelCompiler::CelCompiler(Dialect dialect, RuleType type)
    : environment_{.variables = {"object", "oldObject", "request", "namespaceObject",
                                 dialect == Dialect::kyverno ? "exceptions" : "params", "",
                                 "authorizer", "authorizer.requestResource", "", "", ""},
                   .mutation_types = type == RuleType::mutate} {
  add_authorizer_library(environment_.functions);
  if (dialect == Dialect::kubernetes) return;
  add_gzip_library(environment_.functions);
  add_pure_libraries(environment_.functions);
  add_cluster_libraries(environment_.functions);
  add_image_metadata_library(environment_.functions);
  if (type == RuleType::generate) add_generator_library(environment_.functions);
  if (type != RuleType::verify_images) return;
  add_image_verification_library(environment_.functions);
  std::ranges::copy(std::array{"images", "attestors", "attestations"},
                    environment_.variables.begin() + std::to_underlying(Slot::images));
}

Result<NamedPrograms> CelCompiler::declare_variables(const Field& variables) {
  NamedPrograms declared;
  for (const Field& variable : variables.items()) {
    const std::string name = variable["name"].text();
    if (std::ranges::count(declared, name, &NamedProgram::name) > 0) {
      return variable["name"].fault("two variables are named " + quote(name));
    }
    KEELSON_TRY(cel::Program program, compile(variable["expression"]));
    declared.push_back({name, std::move(program)});
    environment_.variables.push_back("variables." + name);
  }
  return declared;
}

Result<cel::Program> CelCompiler::compile(const Field& expression) const {
  const std::string_view text = expression.value().as_string();
  Result<cel::Program> program = cel::Program::compile(text, environment_);
  // Declaring `variables` as a map would let a misspelt name compile, so it is tried only for an
  // expression that indexes it.
  if (!program && text.contains("variables[")) {
    cel::Environment whole = environment_;
    whole.variables[std::to_underlying(Slot::variables)] = "variables";
    program = cel::Program::compile(text, whole);
  }
  if (!program) return blame_expression(expression, program.error());
  return program;
}

Result<NamedPrograms> CelCompiler::compile_conditions(const Field& conditions) const {
  return compile_each<NamedProgram>(conditions, [&](const Field& one) -> Result<NamedProgram> {
    KEELSON_TRY(cel::Program program, compile(one["expression"]));
    return NamedProgram{one["name"].text(), std::move(program)};
  });
}

CelScope::CelScope(Evaluation& evaluation, Dialect dialect, const NamedPrograms& variables)
    : evaluation_(evaluation),
      dialect_(dialect),
      variables_(variables),
      object_(evaluation.object()) {}

void CelScope::set_object(Value object) {
  object_ = std::move(object);
  values_.clear();
}

void CelScope::set_params(Value params) {
  params_ = std::move(params);
  values_.clear();
}

void CelScope::set_exceptions(Value exceptions) {
  exceptions_ = std::move(exceptions);
  values_.clear();
}

void CelScope::set_images(ImageScope* images) {
  images_ = images;
  values_.clear();
}

Result<ImageScope*> CelScope::images() const {
  if (images_ == nullptr) return fail("images can be verified only once the policy has matched");
  return images_;
}

Result<cel::Datum> CelScope::evaluate(const cel::Program& program) {
  KEELSON_CHECK(evaluation_.step());
  Result<cel::Datum> outcome = program.evaluate(*this);
  if (evaluation_.is_explaining()) {
    evaluation_.explain("  {} => {}", on_one_line(program.text()), describe_outcome(outcome));
  }
  if (!outcome && outcome.error().reason() == cel::kLimitExceeded) {
    return evaluation_.abandon(outcome.error());
  }
  return outcome;
}

Result<bool> CelScope::test(const cel::Program& program) {
  KEELSON_TRY(const cel::Datum outcome, evaluate(program));
  if (outcome.is(cel::Datum::Kind::boolean)) return outcome.as_bool();
  return fail("the expression gives a {}, not a bool", outcome.type_name());
}

Result<Value> CelScope::evaluate_json(const cel::Program& program) {
  KEELSON_TRY(const cel::Datum outcome, evaluate(program));
  return outcome.to_json();
}

Result<bool> CelScope::all_hold(const NamedPrograms& conditions) {
  Result<bool> verdict = true;
  for (const NamedProgram& condition : conditions) {
    const Result<bool> holds = test(condition.program);
    if (holds && !*holds) return false;
    if (!holds && verdict) verdict = holds.error().within("condition " + quote(condition.name));
  }
  return verdict;
}

// Where Kubernetes has null, Kyverno's kinds have an empty object.
Value CelScope::or_absent(const Value& object) const {
  return object.is_null() && dialect_ == Dialect::kyverno ? Value::map() : object;
}

Result<cel::Datum> CelScope::variable(std::size_t index) {
  switch (static_cast<Slot>(std::min(index, kFirstVariable))) {
    case Slot::object:
      return object_.is_null() ? or_absent(object_) : object_;
    case Slot::old_object:
      return or_absent(evaluation_.request().old_object);
    case Slot::request:
      if (request_.is_null())
        request_ = describe_request(evaluation_.request(), evaluation_.object());
      return request_;
    case Slot::ns:
      return namespace_object();
    case Slot::extra:
      if (dialect_ == Dialect::kubernetes) return params_;
      if (!exceptions_.is_null()) return exceptions_;
      return Value::map({{"allowedImages", Value::array()}, {"allowedValues", Value::array()}});
    case Slot::variables:
      return all_variables();
    case Slot::authorizer:
      return authorizer_for(evaluation_.request());
    case Slot::request_resource:
      return request_resource_check(evaluation_.request());
    case Slot::images:
      return images_ != nullptr ? Result<cel::Datum>(images_->images()) : images().error();
    case Slot::attestors:
      return images_ != nullptr ? images_->attestors() : images().error();
    case Slot::attestations:
      return images_ != nullptr ? Result<cel::Datum>(images_->attestations()) : images().error();
    case Slot::count:
      break;
  }
  return declared_variable(index - kFirstVariable);
}

Result<cel::Datum> CelScope::namespace_object() {
  const Request& request = evaluation_.request();
  // In Kyverno's kinds a Namespace is in itself once it is stored, as it is for a background rule.
  if (request.resource.kind == "Namespace" && dialect_ == Dialect::kyverno) {
    const RuleType type = evaluation_.rule().type();
    const bool is_review = type == RuleType::validate || type == RuleType::mutate;
    return is_review ? request.old_object : request.subject();
  }
  if (request.ns.empty() || request.resource.kind == "Namespace") return Value();
  const Result<Value>& found = evaluation_.namespace_object();
  if (!found) return found.error();
  if (!found->is_null() || dialect_ == Dialect::kyverno) return *found;
  return Value().with({"metadata", "name"}, request.ns);
}

Result<cel::Datum> CelScope::declared_variable(std::size_t index) {
  values_.resize(variables_.size());
  std::optional<Result<cel::Datum>>& known = values_[index];
  if (known) return *known;
  const NamedProgram& declared = variables_[index];
  // A variable can name only earlier ones, so a cycle is possible only by reading `variables` as a
  // whole map.
  static const Error kCircular("a variable reads itself");
  known = kCircular;
  Result<cel::Datum> value = declared.program.evaluate(*this);
  if (evaluation_.is_explaining()) {
    evaluation_.explain("  variables.{} => {}", declared.name, describe_outcome(value));
  }
  if (!value) value = value.error().within("variables." + declared.name);
  known = value;
  return value;
}

// The `variables` map, without the variables whose evaluation fails.
Result<cel::Datum> CelScope::all_variables() {
  std::vector<cel::Datum::Entry> entries;
  for (std::size_t i = 0; i < variables_.size(); ++i) {
    Result<cel::Datum> value = declared_variable(i);
    if (value) {
      entries.emplace_back(Value(variables_[i].name), *std::move(value));
    } else if (value.error().reason() == cel::kLimitExceeded) {
      return value;
    }
  }
  return cel::Datum::map(std::move(entries));
}

bool reads_user_info(const Value& document) {
  const std::string text = to_json(document);
  constexpr auto kNames =
      std::to_array<std::string_view>({"request.userInfo", "request.?userInfo", "authorizer.group(",
                                       "authorizer.path(", "authorizer.requestResource"});
  return std::ranges::any_of(kNames, [&](std::string_view name) { return text.contains(name); });
}

}  // namespace keelson::policy
