#include <gtest/gtest.h>

#include <cmath>
#include <map>

#include "keelson/base/text.h"
#include "keelson/expr/cel.h"
#include "keelson/expr/cel_types.h"
#include "keelson/expr/strings.h"

#include "src/expr/tests/conformance.h"

namespace keelson::cel {
namespace {

Datum read_expected(const Value& typed) {
  const std::string_view kind = typed.members()[0].name();
  const Value& content = typed.members()[0].value;
  const std::string text(content.as_string());
  if (kind == "null_value") return {};
  if (kind == "int64_value") return Value(std::stoll(text));
  if (kind == "uint64_value") return Datum::unsigned_integer(std::stoull(text));
  if (kind == "double_value")
    return Value(content.is_string() ? std::stod(text) : content.as_real());
  if (kind == "bytes_value") return Datum::bytes(decode_base64(text).value());
  if (kind == "type_value") return Datum::type(text);
  std::vector<Datum> items;
  std::vector<Datum::Entry> entries;
  for (const Value& item : content["values"].items()) items.push_back(read_expected(item));
  for (const Value& entry : content["entries"].items()) {
    entries.emplace_back(read_expected(entry["key"]), read_expected(entry["value"]));
  }
  if (kind == "list_value") return Datum::list(items).value();
  return kind == "map_value" ? Datum::map(entries).value() : content;
}

// With every type spelled out, so that 1 differs from 1u and NaN equals NaN.
std::string spell_out(const Datum& datum) {
  std::string out = fmt::format("{}({}", datum.type_name(), expr::encode_hex(datum.as_string()));
  if (datum.is(Datum::Kind::real)) {
    out += expr::format_real(datum.as_real() + 0.0);
  } else {
    out += fmt::format(" {} {} {}", datum.as_bool(), datum.as_integer(), datum.as_unsigned());
  }
  for (std::size_t i = 0; i < datum.size(); ++i)
    out += ' ' + spell_out(datum.key_at(i)) + spell_out(datum.at(i));
  return out + ')';
}

Type read_declared(const Value& type) {
  if (const Value* list = type.find("list_type"))
    return {"list", {read_declared((*list)["elem_type"])}};
  if (const Value* map = type.find("map_type")) {
    return {"map", {read_declared((*map)["key_type"]), read_declared((*map)["value_type"])}};
  }
  const std::string_view primitive = type["primitive"].as_string();
  return {type.contains("null") ? "null_type"
                                : to_lower(primitive.substr(0, primitive.find("64")))};
}

// Empty when the case's types are accepted. The checker knows nothing of containers.
std::string check_language_case(const Value& test) {
  if (test["disable_check"].as_bool() || test.contains("container")) return "";
  // Kubernetes has an earlier version of the string library than the cases do.
  Declarations declarations{.mixed_literals = true};
  declarations.add_functions(".reverse(string) string");
  for (const Value& declared : test["type_env"].items()) {
    declarations.variables.emplace(declared["name"].as_string(),
                                   read_declared(declared.at({"ident", "type"})));
  }
  const Result<Type> type = check_types(test["expr"].as_string(), declarations);
  return type || test.contains("eval_error") ? "" : type.error().message();
}

// Empty when the case passes.
std::string run_language_case(const Value& test) {
  Environment environment{.container = std::string(test["container"].as_string()),
                          .check_names = !test["disable_check"].as_bool()};
  std::vector<Datum> values;
  for (const Member& binding : test["bindings"].members()) {
    environment.variables.emplace_back(binding.name());
    values.push_back(read_expected(binding.value["value"]));
  }
  const auto program = Program::compile(test["expr"].as_string(), environment);
  if (!program) return "does not compile: " + program.error().message();
  const auto result = program->evaluate(values);
  if (test.contains("eval_error")) return result ? "no error, but " + spell_out(*result) : "";
  if (!result) return result.error().message();
  const Datum expected = test.contains("value") ? read_expected(test["value"]) : Value(true);
  return spell_out(*result) == spell_out(expected)
             ? ""
             : spell_out(*result) + " is not " + spell_out(expected);
}

TEST_F(Conformance, CelLanguage) {
  // Where Kubernetes departs from the language's cases, so does keelson. The cluster test holds
  // each of these against the API server.
  const std::map<std::string_view, std::string_view> departures = {
      {"{'null_key': dyn(null)}.?null_key.invalid.hasValue()",
       "a null has no fields, without error"},
      {"{true: dyn(0)}[?true].absent.hasValue()", "a number has no fields, without error"},
      {"ip('::ffff:c0a8:1') == ip('192.168.0.1')", "IPv4-mapped addresses are refused"},
      {"ip('::ffff:c0a8:1') == ip('192.168.10.1')", "IPv4-mapped addresses are refused"},
  };
  std::size_t passed = 0;
  for (const char* file :
       {"basic",    "bindings_ext", "comparisons", "conversions", "encoders_ext", "fields",
        "fp_math",  "integer_math", "lists",       "logic",       "macros",       "macros2",
        "math_ext", "namespace",    "network_ext", "optionals",   "parse",        "plumbing",
        "string",   "string_ext",   "timestamps"}) {
    const Value suite = load("cel", file);
    for (const Value& section : suite["section"].items()) {
      for (const Value& test : section["test"].items()) {
        EXPECT_EQ(check_language_case(test), "") << file;
        const std::string problem = run_language_case(test);
        if (problem.empty()) ++passed;
        EXPECT_EQ(problem.empty(), !departures.contains(test["expr"].as_string()))
            << file << ": " << test["expr"] << ": " << problem;
      }
    }
  }
  EXPECT_EQ(passed + departures.size(), 1686U);
}

}  // namespace
}  // namespace keelson::cel
