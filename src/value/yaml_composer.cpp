#include "src/value/yaml_composer.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <string>

#include "keelson/base/text.h"
#include "keelson/value/json.h"

#include "src/value/yaml_events.h"
#include "src/value/yaml_scalar.h"

namespace keelson {
namespace {

std::string_view text_of(const yaml_char_t* text) {
  return text == nullptr ? std::string_view() : reinterpret_cast<const char*>(text);
}

// Builds one document from its events. Each step starts on a node's first event and ends on its
// last.
class Composer {
 public:
  explicit Composer(YamlEvents& events)
      : events_(events), start_(events.event().start_mark.index) {}

  Result<Value> value(std::size_t depth) {
    KEELSON_TRY(Value result, node(depth));
    if (result.is_real() && !std::isfinite(result.as_real())) {
      return events_.error("JSON has no infinity or NaN; quote the value to make it a string");
    }
    return result;
  }

 private:
  Result<Value> node(std::size_t depth) {
    const auto& data = events_.event().data;
    switch (events_.event().type) {
      case YAML_ALIAS_EVENT:
        return alias(text_of(data.alias.anchor), depth);
      case YAML_SCALAR_EVENT:
        return remember(text_of(data.scalar.anchor), scalar());
      default:
        break;
    }
    if (depth >= kMaxDepth) return too_deep();
    const bool is_map = events_.is(YAML_MAPPING_START_EVENT);
    const std::string anchor(
        text_of(is_map ? data.mapping_start.anchor : data.sequence_start.anchor));
    if (!anchor.empty()) anchors_.erase(anchor);
    return remember(anchor, is_map ? map(depth + 1) : sequence(depth + 1));
  }

  Result<Value> remember(std::string_view anchor, Result<Value> result) {
    if (result && !anchor.empty()) anchors_.insert_or_assign(std::string(anchor), *result);
    return result;
  }

  Result<Value> alias(std::string_view anchor, std::size_t depth) {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) {
      return events_.error(
          "an alias names no anchor that ends before it; quote a value that begins with *");
    }
    if (depth + found->second.depth() > kMaxDepth) return too_deep();
    alias_bytes_ += found->second.weight();
    const std::size_t text_bytes = events_.event().start_mark.index - start_;
    const std::size_t limit =
        std::min(std::max(kMaxYamlAliasBytes, 10 * text_bytes),
                 kMaxYamlDocumentBytes - std::min(text_bytes, kMaxYamlDocumentBytes));
    if (alias_bytes_ > limit) {
      return events_.error(
          fmt::format("aliases expand the document by more than {} MiB", limit >> 20U));
    }
    return found->second;
  }

  Result<Value> scalar() const {
    const auto& data = events_.event().data.scalar;
    const std::string_view text = events_.text();
    if (data.tag != nullptr) return tagged_scalar(text_of(data.tag), text);
    if (data.style == YAML_PLAIN_SCALAR_STYLE) {
      if (auto resolved = resolve_plain_scalar(text)) return *std::move(resolved);
    }
    return Value(text);
  }

  Result<Value> tagged_scalar(std::string_view tag, std::string_view text) const {
    if (tag == "tag:yaml.org,2002:binary") {
      const auto bytes = decode_base64(text);
      if (!bytes) return events_.error("a !!binary value is not base64");
      return Value(*bytes);
    }
    Value resolved = resolve_plain_scalar(text).value_or(text);
    for (const auto& [known, fits] : {std::pair{YAML_INT_TAG, resolved.is_integer()},
                                      std::pair{YAML_FLOAT_TAG, resolved.is_number()},
                                      std::pair{YAML_BOOL_TAG, resolved.is_bool()},
                                      std::pair{YAML_NULL_TAG, resolved.is_null()}}) {
      if (tag != known) continue;
      if (fits) return resolved;
      return events_.error(
          fmt::format("a value does not fit its tag !!{}", tag.substr(tag.rfind(':') + 1)));
    }
    return Value(text);
  }

  Result<Value> sequence(std::size_t depth) {
    const std::size_t first = items_.size();
    KEELSON_CHECK(events_.advance());
    while (!events_.is(YAML_SEQUENCE_END_EVENT)) {
      KEELSON_TRY(Value item, value(depth));
      items_.push_back(std::move(item));
      KEELSON_CHECK(events_.advance());
    }
    Value result = Value::take_array(std::span(items_).subspan(first));
    items_.resize(first);
    return result;
  }

  Result<Value> map(std::size_t depth) {
    const std::size_t first = members_.size();
    KEELSON_CHECK(events_.advance());
    while (!events_.is(YAML_MAPPING_END_EVENT)) {
      KEELSON_CHECK(at_merge_key() ? merge(depth) : member(depth));
      KEELSON_CHECK(events_.advance());
    }
    Value result = Value::take_map(std::span(members_).subspan(first));
    members_.resize(first);
    return result;
  }

  Result<> member(std::size_t depth) {
    KEELSON_TRY(Value name, key(depth));
    KEELSON_CHECK(events_.advance());
    KEELSON_TRY(Value content, value(depth));
    members_.push_back({std::move(name), std::move(content)});
    return {};
  }

  Result<Value> key(std::size_t depth) {
    KEELSON_TRY(Value name, node(depth));
    if (name.is_string()) return name;
    if (name.is_real()) return Value(format_yaml_real(static_cast<float>(name.as_real())));
    if (name.is_bool() || name.is_integer()) return Value(to_json(name));
    return events_.error(name.is_null()
                             ? "a key is null or missing; quote it to make it a string"
                             : "a key is a map or a list; quote a value that begins with {{");
  }

  bool at_merge_key() const {
    if (!events_.is(YAML_SCALAR_EVENT) || events_.text() != "<<") return false;
    const auto& data = events_.event().data.scalar;
    return data.plain_implicit != 0 || text_of(data.tag) == "tag:yaml.org,2002:merge";
  }

  // A merge replaces the keys before it; within a list of maps, the first wins.
  Result<> merge(std::size_t depth) {
    KEELSON_CHECK(events_.advance());
    KEELSON_TRY(const Value merged, node(depth));
    const auto maps = merged.is_array() ? merged.items() : std::span(&merged, 1);
    for (std::size_t left = maps.size(); left > 0; --left) {
      const Value& source = maps[left - 1];
      if (!source.is_map()) return events_.error("<< merges only a map or a list of maps");
      members_.insert(members_.end(), source.members().begin(), source.members().end());
    }
    return {};
  }

  Error too_deep() const {
    return events_.error(fmt::format("nested more than {} levels deep", kMaxDepth));
  }

  YamlEvents& events_;
  std::size_t start_;
  std::size_t alias_bytes_ = 0;
  std::map<std::string, Value, std::less<>> anchors_;
  // The finished children of every open list and map.
  std::vector<Value> items_;
  std::vector<Member> members_;
};

}  // namespace

Result<> compose_yaml(const YamlSource& source, std::vector<YamlDocument>& documents) {
  YamlEvents events(source);
  while (!events.is(YAML_STREAM_END_EVENT)) {
    const bool starts_document = events.is(YAML_DOCUMENT_START_EVENT);
    KEELSON_CHECK(events.advance());
    if (!starts_document) continue;
    const std::size_t line = events.line();
    KEELSON_TRY(Value root, Composer(events).value(0));
    if (!root.is_null()) documents.push_back({std::move(root), line});
  }
  return {};
}

}  // namespace keelson
