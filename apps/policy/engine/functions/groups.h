#pragma once

#include <string_view>
#include <vector>

#include "keelson/expr/jmespath.h"

// The groups that make up kyverno_functions().
namespace keelson::policy::functions {

using jmespath::Call;
using jmespath::Function;
using jmespath::kAny;
using jmespath::kArray;
using jmespath::kBoolean;
using jmespath::kNumber;
using jmespath::kObject;
using jmespath::kString;

std::vector<Function> arithmetic_functions();
std::vector<Function> collection_functions();
std::vector<Function> encoding_functions();
std::vector<Function> text_functions();
std::vector<Function> time_functions();

Result<Value> random_text(const Call& call);
Result<Value> semver_compare(const Call& call);
Result<Value> x509_decode(const Call& call);

inline std::string_view text_at(const Call& call, std::size_t index) {
  return call.arguments[index].as_string();
}

// A string, number or boolean as Kyverno turns it into text. Numbers have a 32-bit float's
// precision.
std::string plain_text(const Value& scalar);
// The whole part, or the nearest that fits.
std::int64_t whole_part(double number);

// An error in Kyverno's wording.
Error refuse(const Call& call, std::string_view why);
Error wrong_type(const Call& call, int position, std::string_view wanted);

}  // namespace keelson::policy::functions
