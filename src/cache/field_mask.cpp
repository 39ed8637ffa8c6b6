#include "keelson/cache/field_mask.h"

#include <algorithm>
#include <array>
#include <optional>
#include <ranges>
#include <set>
#include <string>

#include "keelson/base/text.h"

namespace keelson {

// One field of the mask, with those under it.
struct FieldMask::Node {
  // Of a list: only the items in which one of these fields has that text, or without a text,
  // is there at all. Empty keeps every item.
  using Filter = std::set<std::pair<std::string, std::optional<std::string>>>;

  bool passes(const Value& item) const {
    return filter.empty() || std::ranges::any_of(filter, [&](const auto& wanted) {
             const Value& field = item[wanted.first];
             return wanted.second ? field.as_string() == *wanted.second : !field.is_null();
           });
  }
  bool keeps_all() const { return is_whole && filter.empty(); }
  std::string_view name() const { return key.as_string(); }
  const Node* find(std::string_view wanted) const {
    const auto found = std::ranges::find(children, wanted, &Node::name);
    return found != children.end() ? &*found : nullptr;
  }

  friend bool operator==(const Node&, const Node&) = default;

  // Every selected object shares this string, which saves an allocation for a long key.
  Value key;
  bool is_whole = false;
  // False for a field that is kept only to identify the object's version.
  bool is_compared = true;
  Filter filter;
  // In the order of their keys.
  std::vector<Node> children;
};

namespace {

using MaskNode = FieldMask::Node;

void add_child(MaskNode& parent, MaskNode child);

void merge_nodes(MaskNode& into, MaskNode other) {
  if (other.filter.empty()) into.filter.clear();
  if (!into.filter.empty()) into.filter.merge(other.filter);
  into.is_whole |= other.is_whole;
  into.is_compared |= other.is_compared;
  for (MaskNode& child : other.children) add_child(into, std::move(child));
  if (into.is_whole) into.children.clear();
}

void add_child(MaskNode& parent, MaskNode child) {
  const auto at = std::ranges::lower_bound(parent.children, child.name(), {}, &MaskNode::name);
  if (at != parent.children.end() && at->key == child.key)
    return merge_nodes(*at, std::move(child));
  parent.children.insert(at, std::move(child));
}

Result<MaskNode> parse_mask_path(std::string_view path) {
  const bool is_bracketed = path.starts_with('[');
  const std::size_t end =
      is_bracketed ? path.find(']') : std::min(path.find_first_of(".["), path.size());
  if (end == std::string_view::npos) return fail("a [ is not closed");
  MaskNode node{.key = is_bracketed ? path.substr(1, end - 1) : path.substr(0, end)};
  if (node.name().empty()) return fail("a field has no name");
  if (node.name().contains('=')) return fail("a filter must follow the name of a list");
  path.remove_prefix(is_bracketed ? end + 1 : end);

  const std::size_t equals = path.find('=');
  const std::size_t close = path.find(']');
  std::string_view filtered;
  if (path.starts_with('[') && close != std::string_view::npos && equals < close) {
    filtered = path.substr(1, equals - 1);
    std::optional<std::string> text(path.substr(equals + 1, close - equals - 1));
    if (filtered.ends_with('!')) {
      if (!text->empty()) return fail("a != is followed by text");
      filtered.remove_suffix(1);
      text.reset();
    }
    node.filter.emplace(filtered, std::move(text));
    path.remove_prefix(close + 1);
  }
  node.is_whole = path.empty();
  if (node.is_whole) return node;
  if (!path.starts_with('.') && !path.starts_with('[')) return fail("a ] is followed by text");
  KEELSON_TRY(MaskNode child, parse_mask_path(path.substr(path.starts_with('.') ? 1 : 0)));
  add_child(node, std::move(child));
  if (!filtered.empty()) add_child(node, {.key = filtered, .is_whole = true});
  return node;
}

MaskNode identity_mask() {
  MaskNode metadata{.key = "metadata"};
  for (const char* name : {"deletionTimestamp", "finalizers", "name", "namespace", "uid"}) {
    add_child(metadata, {.key = name, .is_whole = true});
  }
  add_child(metadata, {.key = "resourceVersion", .is_whole = true, .is_compared = false});
  MaskNode root;
  root.children = {{.key = "apiVersion", .is_whole = true},
                   {.key = "kind", .is_whole = true},
                   std::move(metadata)};
  return root;
}

Value select_members(const MaskNode& node, const Value& value) {
  if (node.is_whole || !value.is_map()) return value;
  std::vector<Member> kept;
  kept.reserve(node.children.size());
  for (const MaskNode& child : node.children) {
    const Value* found = value.find(child.name());
    if (found == nullptr) continue;
    if (child.keeps_all()) {
      kept.push_back({child.key, *found});
      continue;
    }
    Value part = select_members(child, *found);
    if (found->is_array()) {
      std::vector<Value> items;
      for (const Value& item : found->items()) {
        if (child.passes(item)) items.push_back(select_members(child, item));
      }
      part = Value::take_array(items);
    }
    // What has become empty reads the same as what is missing, which takes no room. A decoder may
    // have emptied a map already.
    const bool is_emptied = part.size() == 0 && (found->size() > 0 || found->is_map());
    if (!is_emptied) kept.push_back({child.key, std::move(part)});
  }
  return Value::take_map(kept);
}

Value outline_of(const MaskNode& node) {
  if (node.is_whole) return true;
  std::vector<Member> members;
  members.reserve(node.children.size());
  for (const MaskNode& child : node.children) members.push_back({child.key, outline_of(child)});
  return Value::take_map(members);
}

bool differ_under(const MaskNode& node, const Value& left, const Value& right) {
  if (!node.is_compared || left.shares_node_with(right)) return false;
  if (node.keeps_all()) return left != right;
  const auto members_differ = [&](const Value& one, const Value& other) {
    if (node.is_whole) return one != other;
    return std::ranges::any_of(node.children, [&](const MaskNode& child) {
      return differ_under(child, one[child.name()], other[child.name()]);
    });
  };
  if (!left.is_array() && !right.is_array()) return members_differ(left, right);
  const auto passes = [&](const Value& item) { return node.passes(item); };
  return !std::ranges::equal(left.items() | std::views::filter(passes),
                             right.items() | std::views::filter(passes),
                             std::not_fn(members_differ));
}

}  // namespace

FieldMask::FieldMask(std::initializer_list<std::string_view> paths) {
  Result<FieldMask> parsed = parse(paths);
  if (!parsed) fatal(parsed.error().message());
  root_ = std::move(parsed->root_);
}

Result<FieldMask> FieldMask::parse(std::span<const std::string_view> paths) {
  FieldMask mask;
  if (paths.empty()) return mask;
  Node root = identity_mask();
  for (const std::string_view path : paths) {
    Result<Node> node = parse_mask_path(path);
    if (!node) return node.error().within("the field path " + quote(path));
    add_child(root, *std::move(node));
  }
  mask.root_ = std::make_shared<const Node>(std::move(root));
  return mask;
}

FieldMask FieldMask::merged(const FieldMask& other) const {
  FieldMask mask;
  if (empty() || other.empty()) return mask;
  Node root = *root_;
  merge_nodes(root, *other.root_);
  mask.root_ = std::make_shared<const Node>(std::move(root));
  return mask;
}

Object FieldMask::select(const Object& object) const {
  return empty() ? object : Object(select_members(*root_, object.value()));
}

Value FieldMask::outline() const { return empty() ? Value() : outline_of(*root_); }

bool FieldMask::covers(std::span<const std::string_view> path) const {
  const Node* node = root_.get();
  if (node == nullptr) return true;
  for (const std::string_view name : path) {
    node = node->find(name);
    if (node == nullptr || !node->filter.empty()) return false;
    if (node->is_whole) return true;
  }
  return false;
}

bool FieldMask::has_only_metadata() const {
  // The three are apiVersion, kind and metadata.
  return !empty() && root_->children.size() == 3;
}

bool FieldMask::differs(const Object& left, const Object& right) const {
  return empty() ? left != right : differ_under(*root_, left.value(), right.value());
}

bool operator==(const FieldMask& left, const FieldMask& right) {
  return left.root_ == right.root_ ||
         (!left.empty() && !right.empty() && *left.root_ == *right.root_);
}

}  // namespace keelson
