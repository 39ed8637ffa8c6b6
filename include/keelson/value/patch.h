#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "keelson/base/result.h"
#include "keelson/value/value.h"

// JSON Pointer, JSON Patch and JSON Merge Patch. Any thread. Errors quote paths, never values.
namespace keelson {

// RFC 6901: "/a~1b/0" gives "a/b" and "0".
Result<std::vector<std::string>> parse_pointer(std::string_view pointer);
// Appends "/" and the escaped token.
void append_pointer_token(std::string& pointer, std::string_view token);
// nullptr when the pointer is malformed or leads nowhere.
const Value* find_pointer(const Value& document, std::string_view pointer);

// The defaults are RFC 6902's.
struct JsonPatchOptions {
  // `add` makes the maps and arrays that its path lacks.
  bool create_parents = false;
  // `remove` of what is not there does nothing.
  bool ignore_missing_remove = false;
  // -1 is an array's last item.
  bool negative_indices = false;
  // `test` treats a missing key as null.
  bool missing_tests_as_null = false;
  // The most bytes that `copy` and `create_parents` may add.
  std::size_t max_growth = 16U << 20U;
};

// A failed `test` has the reason "TestFailed", and a path that leads nowhere "Missing".
Result<Value> apply_json_patch(const Value& document, const Value& patch,
                               const JsonPatchOptions& options = {});
// The operations that turn `from` into `to`: an empty array when they are equal.
Value diff_json_patch(const Value& from, const Value& to);

// RFC 7386.
Value apply_merge_patch(const Value& document, const Value& patch);
// An empty map when two maps are equal. A merge patch cannot set a null: it removes the key.
Value diff_merge_patch(const Value& from, const Value& to);

}  // namespace keelson
