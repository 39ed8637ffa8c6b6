#include <algorithm>

#include "keelson/api/strategic_merge.h"
#include "keelson/base/text.h"
#include "keelson/value/json.h"
#include "keelson/value/patch.h"
#include "keelson/value/yaml.h"

#include "src/client/json_scan.h"
#include "src/client/unreadable.h"
#include "tests/fuzz/targets.h"

namespace keelson::fuzz {
namespace {

// Aliases and copies may make megabytes of a few bytes, and printing those would slow the search.
constexpr std::size_t kMostPrinted = 1U << 16U;

Result<> expect_value(std::string_view what, const Result<Value>& found, const Value& wanted) {
  if (!found) return found.error().within(what);
  // A large real prints as the shortest digits that round to it, which read back as an integer.
  if (*found == wanted || to_json(*found) == to_json(wanted)) return {};
  return fail("{} gives {}, not {}", what, to_json(*found), to_json(wanted));
}

Result<> check_printing(const Value& value) {
  if (value.depth() > kMaxDepth) return fail("a value is {} levels deep", value.depth());
  if (value.weight() > kMostPrinted) return {};
  KEELSON_CHECK(expect_value("its YAML", parse_yaml(to_yaml(value)), value));
  // JSON cannot hold the bytes of !!binary.
  if (to_json(value).contains("\uFFFD")) return {};
  KEELSON_CHECK(expect_value("its JSON", parse_json(to_json(value)), value));
  return expect_value("its pretty JSON", parse_json(to_pretty_json(value)), value);
}

// The scanner that skips parsing must see the members that the parser does.
Result<> check_scanning(const Value& value) {
  const std::string text = to_pretty_json(value);
  for (const Member& member : value.members()) {
    if (to_json(member.key).contains('\\')) continue;
    KEELSON_CHECK(expect_value(
        "member_text", parse_json(detail::member_text(text, {member.name()})), member.value));
    std::string buffer;
    KEELSON_CHECK(expect_value("without_member",
                               parse_json(detail::without_member(text, {member.name()}, buffer)),
                               value.without(member.name())));
  }
  return {};
}

Result<Value> documents_of(std::span<const YamlSource> sources) {
  std::vector<Value> values;
  for (const YamlSource& source : sources) {
    KEELSON_TRY(const auto documents, parse_yaml_documents(source));
    for (const YamlDocument& document : documents) values.push_back(document.value);
  }
  return Value::array(std::move(values));
}

bool holds_null_member(const Value& value) {
  return std::ranges::any_of(value.members(), [](const Member& member) {
    return member.value.is_null() || holds_null_member(member.value);
  });
}

Result<> check_diffs(const Value& from, const Value& to) {
  KEELSON_CHECK(check_printing(to));
  if (to.weight() > kMostPrinted) return {};
  KEELSON_CHECK(
      expect_value("a JSON patch", apply_json_patch(from, diff_json_patch(from, to)), to));
  if (holds_null_member(to)) return {};
  return expect_value("a merge patch", apply_merge_patch(from, diff_merge_patch(from, to)), to);
}

}  // namespace

Verdict json(std::string_view input) {
  const std::string marked = detail::with_unreadable_parts_marked(input);
  std::string buffer;
  if (detail::without_member(input, {"metadata", "managedFields"}, buffer).size() > input.size()) {
    return Error("cutting out a member made the text longer");
  }
  const Result<Value> value = parse_json(input);
  if (!value) return false;
  KEELSON_CHECK(check_printing(*value));
  KEELSON_CHECK(check_scanning(*value));
  if (value->depth() < kMaxDepth / 2) {
    KEELSON_CHECK(expect_value("marking what is unreadable", parse_json(marked), *value));
  }
  return true;
}

Verdict yaml(std::string_view input) {
  const YamlSource source{input};
  const Result<Value> whole = documents_of({&source, 1});
  const Result<Value> pieces = documents_of(split_yaml(source));
  if (!whole) return false;
  if (whole->weight() > kMostPrinted) return true;
  KEELSON_CHECK(expect_value("reading it in pieces", pieces, *whole));
  for (const Value& document : whole->items()) KEELSON_CHECK(check_printing(document));
  const std::vector<std::string> path = {"a", "0"};
  if (find_yaml_line(source, 1, path) > input.size() + 1) return Error("a line is past the end");
  return true;
}

Verdict patch(std::string_view input) {
  const Result<Value> pair = parse_yaml(input);
  if (!pair || pair->weight() > kMostPrinted) return false;
  const Value& document = (*pair)["document"];
  const Value& change = (*pair)["patch"];
  const JsonPatchOptions lenient{true, true, true, true, kMostPrinted};
  bool applied = false;
  for (const Result<Value>& patched :
       {apply_json_patch(document, change, {.max_growth = kMostPrinted}),
        apply_json_patch(document, change, lenient),
        apply_strategic_merge_patch(document, change, Schema::of("v1", "Pod"))}) {
    if (patched) KEELSON_CHECK(check_diffs(document, *patched));
    applied |= patched.has_value();
  }
  const Value merged = apply_merge_patch(document, change);
  KEELSON_CHECK(expect_value("merging twice", apply_merge_patch(merged, change), merged));
  KEELSON_CHECK(check_diffs(document, merged));
  return applied;
}

}  // namespace keelson::fuzz
