#include "keelson/base/text.h"

#include <algorithm>

#include "keelson/expr/regex.h"
#include "keelson/expr/strings.h"

#include "apps/policy/engine/functions/groups.h"
#include "apps/policy/engine/wildcard.h"

namespace keelson::policy::functions {
namespace {

Result<Value> compare(const Call& call) {
  return Value(std::clamp(text_at(call, 0).compare(text_at(call, 1)), -1, 1));
}

Result<Value> equal_fold(const Call& call) {
  return Value(expr::lower_case(expr::upper_case(text_at(call, 0))) ==
               expr::lower_case(expr::upper_case(text_at(call, 1))));
}

Result<Value> replace(const Call& call) {
  const std::int64_t limit =
      call.arguments.size() > 3 ? whole_part(call.arguments[3].as_real()) : -1;
  KEELSON_TRY(const std::string text,
              expr::replace_text(text_at(call, 0), text_at(call, 1), text_at(call, 2), limit));
  return Value(text);
}

Result<Value> to_upper_case(const Call& call) { return Value(expr::upper_case(text_at(call, 0))); }
Result<Value> to_lower_case(const Call& call) { return Value(expr::lower_case(text_at(call, 0))); }

Result<Value> trim_both_ends(const Call& call) {
  return Value(expr::trim_characters(text_at(call, 0), text_at(call, 1)));
}

Result<Value> trim_prefix(const Call& call) {
  const std::string_view text = text_at(call, 0);
  const std::string_view prefix = text_at(call, 1);
  return Value(text.substr(text.starts_with(prefix) ? prefix.size() : 0));
}

Result<Value> split_at(const Call& call) {
  const auto pieces = expr::split_text(text_at(call, 0), text_at(call, 1));
  return Value::array(std::vector<Value>(pieces.begin(), pieces.end()));
}

Result<Value> truncate_text(const Call& call) {
  const std::string_view text = text_at(call, 0);
  const std::int64_t length = whole_part(std::max(call.arguments[1].as_real(), 0.0));
  return Value(text.substr(0, expr::character_offset(text, static_cast<std::size_t>(length))));
}

Result<Value> to_boolean(const Call& call) {
  const std::string_view text = text_at(call, 0);
  if (equal_ignoring_case(text, "true")) return Value(true);
  if (equal_ignoring_case(text, "false")) return Value(false);
  return refuse(call,
                fmt::format("lowercase argument must be 'true' or 'false' (provided: '{}')", text));
}

Result<Value> path_canonicalize(const Call& call) {
  const std::string_view path = text_at(call, 0);
  const bool absolute = path.starts_with('/');
  std::vector<std::string> kept;
  for (const std::string_view part : split(path, '/')) {
    if (part == ".." && !kept.empty() && kept.back() != "..") {
      kept.pop_back();
    } else if (!part.empty() && part != "." && (part != ".." || !absolute)) {
      kept.emplace_back(part);
    }
  }
  if (absolute) return Value('/' + join(kept, "/"));
  return kept.empty() && !path.empty() ? Value(".") : Value(join(kept, "/"));
}

Result<Value> pattern_match(const Call& call) {
  return Value(wildcard_match(text_at(call, 0), plain_text(call.arguments[1])));
}

std::shared_ptr<const void> prepare_regex(const Value& literal) {
  auto regex = expr::Regex::compile(literal.as_string());
  return regex ? std::make_shared<const expr::Regex>(*std::move(regex)) : nullptr;
}

Result<expr::Regex> regex_of(const Call& call) {
  if (call.prepared != nullptr) return *static_cast<const expr::Regex*>(call.prepared);
  return expr::Regex::compile(text_at(call, 0));
}

Result<Value> regex_match(const Call& call) {
  KEELSON_TRY(const expr::Regex regex, regex_of(call));
  return Value(regex.matches(plain_text(call.arguments[1])));
}

Result<Value> regex_replace(const Call& call) {
  const auto regex = regex_of(call);
  if (!regex) return refuse(call, regex.error().message());
  KEELSON_TRY(const std::string text,
              regex->replace(plain_text(call.arguments[1]), plain_text(call.arguments[2]),
                             call.name.ends_with("literal")));
  return Value(text);
}

}  // namespace

std::vector<Function> text_functions() {
  constexpr jmespath::Types kText = kString | kNumber;
  return {
      {"compare", {kString, kString}, compare, nullptr, kNumber, "-1, 0 or 1, by byte order"},
      {"equal_fold",
       {kString, kString},
       equal_fold,
       nullptr,
       kBoolean,
       "equality that ignores case"},
      {"replace",
       {kString, kString, kString, kNumber},
       replace,
       nullptr,
       kString,
       "replaces so many occurrences, or all when the number is negative"},
      {"replace_all",
       {kString, kString, kString},
       replace,
       nullptr,
       kString,
       "replaces every occurrence of the second text by the third"},
      {"to_upper", {kString}, to_upper_case, nullptr, kString, "in upper case"},
      {"to_lower", {kString}, to_lower_case, nullptr, kString, "in lower case"},
      {"trim",
       {kString, kString},
       trim_both_ends,
       nullptr,
       kString,
       "removes the second text's characters from both ends of the first"},
      {"trim_prefix",
       {kString, kString},
       trim_prefix,
       nullptr,
       kString,
       "removes a prefix, if it is there"},
      {"split",
       {kString, kString},
       split_at,
       nullptr,
       jmespath::kStringArray,
       "the pieces between separators"},
      {"truncate", {kString, kNumber}, truncate_text, nullptr, kString, "keeps so many characters"},
      {"to_boolean", {kString}, to_boolean, nullptr, kBoolean, "reads true or false, in any case"},
      {"path_canonicalize",
       {kString},
       path_canonicalize,
       nullptr,
       kString,
       "the shortest form of a file's path"},
      {"pattern_match",
       {kString, kText},
       pattern_match,
       nullptr,
       kBoolean,
       "whether a pattern with * and ? matches a text"},
      {"regex_match",
       {kString, kText},
       regex_match,
       prepare_regex,
       kBoolean,
       "whether a regular expression matches anywhere in a text"},
      {"regex_replace_all",
       {kString, kText, kText},
       regex_replace,
       prepare_regex,
       kString,
       "replaces a regular expression's matches; ${1} stands for a group"},
      {"regex_replace_all_literal",
       {kString, kText, kText},
       regex_replace,
       prepare_regex,
       kString,
       "replaces a regular expression's matches by a plain text"},
      {"random",
       {kString},
       random_text,
       nullptr,
       kString,
       "a random text that a regular expression matches"},
      {"semver_compare",
       {kString, kString},
       semver_compare,
       nullptr,
       kBoolean,
       "whether a version is in a range, such as '>=1.2.0 <2.0.0 || 3.x'"},
  };
}

}  // namespace keelson::policy::functions
