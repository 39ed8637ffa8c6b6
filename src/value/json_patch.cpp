#include <map>

#include "keelson/base/text.h"
#include "keelson/value/json.h"
#include "keelson/value/patch.h"

#include "src/value/json_pointer.h"

namespace keelson {
namespace {

using Tokens = std::span<const std::string>;

// A value under edit. A map or array is opened once, when a path first enters it, so that many
// operations on one container do not each copy it.
class Draft {
 public:
  using Members = std::map<std::string, Draft, std::less<>>;

  explicit Draft(Value value = {}) : original_(std::move(value)) {}

  bool is_null() const { return original_.is_null(); }
  bool is_map() const { return original_.is_map(); }
  bool is_array() const { return original_.is_array(); }
  std::vector<Draft>& items() { return open().items; }
  Members& members() { return open().members; }

  Value value() const {
    if (!children_) return original_;
    std::vector<Value> items;
    std::vector<Member> members;
    items.reserve(children_->items.size());
    members.reserve(children_->members.size());
    for (const Draft& item : children_->items) items.push_back(item.value());
    for (const auto& [key, member] : children_->members) members.push_back({key, member.value()});
    return is_map() ? Value::take_map(members) : Value::take_array(items);
  }

 private:
  struct Children {
    std::vector<Draft> items;
    Members members;
  };

  Children& open() {
    if (!children_) {
      children_ = std::make_unique<Children>();
      for (const Value& item : original_.items()) children_->items.emplace_back(item);
      for (const Member& member : original_.members()) {
        children_->members.emplace_hint(children_->members.end(), member.name(), member.value);
      }
    }
    return *children_;
  }

  Value original_;
  std::unique_ptr<Children> children_;
};

Error missing_path() { return Error("the path does not exist", "Missing"); }

Result<std::vector<std::string>> read_path(const Value& operation, std::string_view field) {
  if (!operation[field].is_string()) return fail("\"{}\" must be a string", field);
  return parse_pointer(operation[field].as_string());
}

class Patcher {
 public:
  Patcher(const Value& document, const JsonPatchOptions& options)
      : root_(document), options_(options) {}

  Result<> apply(const Value& operation) {
    const std::string_view op = operation["op"].as_string();
    KEELSON_TRY(const auto path, read_path(operation, "path"));
    if (op == "remove") {
      const bool done = remove(path) || (options_.ignore_missing_remove && !path.empty());
      return done ? Result<>() : missing_path();
    }
    if (op == "move" || op == "copy") {
      KEELSON_TRY(const auto from, read_path(operation, "from"));
      return transfer(from, path, op == "move");
    }
    if (op != "add" && op != "replace" && op != "test") {
      return fail("\"op\" must be add, remove, replace, move, copy or test");
    }
    const Value* value = operation.find("value");
    if (value == nullptr) return fail("\"value\" is missing");
    if (op == "test") return test(path, *value);
    KEELSON_CHECK(check_depth(path, *value));
    if (op == "replace") return replace(path, *value);
    if (options_.create_parents) KEELSON_CHECK(create_parents(path));
    return add(path, *value);
  }

  Value result() const { return root_.value(); }

 private:
  // The place that `token` names among `places`.
  std::optional<std::size_t> index(std::string_view token, std::size_t places) const {
    const bool from_end = options_.negative_indices && token.starts_with('-');
    const auto number = parse_pointer_index(token.substr(from_end ? 1 : 0));
    if (!number) return std::nullopt;
    const std::size_t place = from_end ? places - *number : *number;
    return place < places ? std::optional(place) : std::nullopt;
  }

  Draft* child(Draft& parent, const std::string& token) const {
    if (parent.is_array()) {
      const auto place = index(token, parent.items().size());
      return place ? &parent.items()[*place] : nullptr;
    }
    if (!parent.is_map()) return nullptr;
    const auto found = parent.members().find(token);
    return found == parent.members().end() ? nullptr : &found->second;
  }

  Draft* find(Tokens path) {
    Draft* found = &root_;
    for (; found != nullptr && !path.empty(); path = path.subspan(1))
      found = child(*found, path.front());
    return found;
  }

  Draft* find_parent(Tokens path) {
    return path.empty() ? nullptr : find(path.first(path.size() - 1));
  }

  Result<> add(Tokens path, const Value& value) {
    if (path.empty()) return replace(path, value);
    Draft* parent = find_parent(path);
    if (parent != nullptr && parent->is_map()) {
      parent->members().insert_or_assign(path.back(), Draft(value));
      return {};
    }
    if (parent == nullptr || !parent->is_array()) return missing_path();
    auto& items = parent->items();
    const auto place = path.back() == "-" ? items.size() : index(path.back(), items.size() + 1);
    if (!place) return Error(fmt::format("no such index in a list of {}", items.size()), "Missing");
    items.emplace(items.begin() + static_cast<std::ptrdiff_t>(*place), value);
    return {};
  }

  Result<> replace(Tokens path, const Value& value) {
    Draft* target = find(path);
    if (target == nullptr) return missing_path();
    *target = Draft(value);
    return {};
  }

  bool remove(Tokens path) {
    Draft* parent = find_parent(path);
    if (parent == nullptr) return false;
    if (!parent->is_array()) return parent->is_map() && parent->members().erase(path.back()) > 0;
    auto& items = parent->items();
    const auto place = index(path.back(), items.size());
    if (place) items.erase(items.begin() + static_cast<std::ptrdiff_t>(*place));
    return place.has_value();
  }

  Result<> test(Tokens path, const Value& expected) {
    const Draft* found = find(path);
    if (found == nullptr) {
      const Draft* parent = find_parent(path);
      if (!options_.missing_tests_as_null || parent == nullptr || !parent->is_map())
        return missing_path();
    }
    if ((found == nullptr ? Value() : found->value()) == expected) return {};
    return Error("the value is not the expected one", "TestFailed");
  }

  Result<> transfer(Tokens from, Tokens path, bool moves) {
    const Draft* source = find(from);
    if (source == nullptr) return Error("\"from\" does not exist", "Missing");
    const Value value = source->value();
    KEELSON_CHECK(check_depth(path, value));
    if (!moves) {
      KEELSON_CHECK(grow(value.weight()));
    } else if (from.size() < path.size() && std::equal(from.begin(), from.end(), path.begin())) {
      return fail("a value cannot move into itself");
    } else {
      remove(from);
    }
    return add(path, value);
  }

  // An index or "-" asks for an array, which is filled with nulls up to that index.
  Result<> create_parents(Tokens path) {
    Draft* parent = &root_;
    for (; path.size() > 1 && (parent->is_map() || parent->is_array()); path = path.subspan(1)) {
      Draft* next = child(*parent, path[0]);
      if (next == nullptr && parent->is_map()) next = &parent->members()[path[0]];
      if (next == nullptr) {
        // The index -1 names nothing only in an empty array, which then gets its first item.
        const auto place =
            index(path[0], 1) ? std::optional<std::size_t>(0) : parse_pointer_index(path[0]);
        if (!place) return missing_path();
        KEELSON_CHECK(pad(*parent, *place + 1));
        next = &parent->items().back();
      }
      if (next->is_null()) {
        const auto place = parse_pointer_index(path[1]);
        *next = Draft(place || path[1] == "-" || index(path[1], 1) ? Value::array() : Value::map());
        if (place) KEELSON_CHECK(pad(*next, *place));
      }
      parent = next;
    }
    return {};
  }

  Result<> pad(Draft& array, std::size_t size) {
    KEELSON_CHECK(grow(std::min(size - array.items().size(), options_.max_growth) * sizeof(Draft)));
    array.items().resize(size);
    return {};
  }

  Result<> grow(std::size_t bytes) {
    growth_ += bytes;
    if (growth_ <= options_.max_growth) return {};
    return fail("the patch grows the document by more than {} bytes", options_.max_growth);
  }

  static Result<> check_depth(Tokens path, const Value& value) {
    if (path.size() + value.depth() <= kMaxDepth) return {};
    return fail("the result would be nested more than {} levels deep", kMaxDepth);
  }

  Draft root_;
  JsonPatchOptions options_;
  std::size_t growth_ = 0;
};

}  // namespace

Result<Value> apply_json_patch(const Value& document, const Value& patch,
                               const JsonPatchOptions& options) {
  if (!patch.is_array())
    return fail("a JSON patch must be a list of operations, not {}", type_name(patch));
  Patcher patcher(document, options);
  std::size_t number = 0;
  for (const Value& operation : patch.items()) {
    ++number;
    if (const auto applied = patcher.apply(operation); !applied) {
      return applied.error().within(fmt::format("patch operation {} ({} at {})", number,
                                                quote(operation["op"].as_string()),
                                                quote(operation["path"].as_string())));
    }
  }
  return patcher.result();
}

}  // namespace keelson
