#include <algorithm>

#include "keelson/value/patch.h"

namespace keelson {
namespace {

class Differ {
 public:
  void compare(const Value& from, const Value& to) {
    if (from.shares_node_with(to)) return;
    if (from.is_map() && to.is_map()) {
      compare_maps(from, to);
    } else if (from.is_array() && to.is_array()) {
      compare_arrays(from.items(), to.items());
    } else if (from != to) {
      operations_.push_back(Value::map({{"op", "replace"}, {"path", path_}, {"value", to}}));
    }
  }

  Value take_operations() { return Value::take_array(operations_); }

 private:
  void compare_maps(const Value& from, const Value& to) {
    for (const Member& member : from.members())
      compare_child(member.name(), &member.value, to.find(member.name()));
    for (const Member& member : to.members()) {
      if (!from.contains(member.name())) compare_child(member.name(), nullptr, &member.value);
    }
  }

  // The common tail is skipped first, so that one insertion or removal gives one operation.
  void compare_arrays(std::span<const Value> from, std::span<const Value> to) {
    while (from.size() != to.size() && !from.empty() && !to.empty() && from.back() == to.back()) {
      from = from.first(from.size() - 1);
      to = to.first(to.size() - 1);
    }
    for (std::size_t at = 0; at < to.size(); ++at) {
      compare_child(std::to_string(at), at < from.size() ? &from[at] : nullptr, &to[at]);
    }
    for (std::size_t at = from.size(); at > to.size(); --at) {
      compare_child(std::to_string(at - 1), &from[at - 1], nullptr);
    }
  }

  void compare_child(std::string_view token, const Value* from, const Value* to) {
    const std::size_t parent_length = path_.size();
    append_pointer_token(path_, token);
    if (to == nullptr) {
      operations_.push_back(Value::map({{"op", "remove"}, {"path", path_}}));
    } else if (from == nullptr) {
      operations_.push_back(Value::map({{"op", "add"}, {"path", path_}, {"value", *to}}));
    } else {
      compare(*from, *to);
    }
    path_.resize(parent_length);
  }

  std::string path_;
  std::vector<Value> operations_;
};

}  // namespace

Value diff_json_patch(const Value& from, const Value& to) {
  Differ differ;
  differ.compare(from, to);
  return differ.take_operations();
}

}  // namespace keelson
