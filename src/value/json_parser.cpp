#include <simdjson.h>

#include "keelson/base/text.h"
#include "keelson/value/json.h"

namespace keelson {
namespace {

// Collects each container's items on a reused stack, so that a node costs one allocation.
class TreeBuilder {
 public:
  Value build(simdjson::dom::element element) {
    using Type = simdjson::dom::element_type;
    switch (element.type()) {
      case Type::OBJECT:
        return build_map(element.get_object().value_unsafe());
      case Type::ARRAY:
        return build_array(element.get_array().value_unsafe());
      case Type::STRING:
        return element.get_string().value_unsafe();
      case Type::INT64:
        return element.get_int64().value_unsafe();
      case Type::UINT64:
      case Type::DOUBLE:
        return element.get_double().value_unsafe();
      case Type::BOOL:
        return element.get_bool().value_unsafe();
      default:
        return {};
    }
  }

 private:
  Value build_map(simdjson::dom::object object) {
    const std::size_t start = members_.size();
    for (const auto field : object) {
      Value value = build(field.value);
      members_.push_back({field.key, std::move(value)});
    }
    Value map = Value::take_map(std::span(members_).subspan(start));
    members_.resize(start);
    return map;
  }

  Value build_array(simdjson::dom::array array) {
    const std::size_t start = items_.size();
    for (const auto element : array) {
      Value item = build(element);
      items_.push_back(std::move(item));
    }
    Value result = Value::take_array(std::span(items_).subspan(start));
    items_.resize(start);
    return result;
  }

  std::vector<Member> members_;
  std::vector<Value> items_;
};

// Go prints floats below 1e21 without an exponent, so its JSON may hold integers past 64 bits.
// simdjson refuses those, so they are rewritten as reals.
std::string with_long_integers_as_reals(std::string_view text) {
  constexpr std::size_t kDigitsThatAlwaysFit = 18;
  std::string out;
  out.reserve(text.size());
  for (std::size_t at = 0, end = 1; at < text.size(); at = end++) {
    if (text[at] == '"') {
      while (end < text.size() && text[end] != '"') end += text[end] == '\\' ? 2 : 1;
      ++end;
    } else if (std::string_view("-0123456789").contains(text[at])) {
      end = std::min(text.find_first_not_of("+-.0123456789eE", at), text.size());
    }
    const std::string_view token = text.substr(at, end - at);
    out += token;
    const bool is_long_integer = token.size() > kDigitsThatAlwaysFit &&
                                 token.find_first_not_of("-0123456789") == std::string_view::npos;
    if (is_long_integer && !parse_integer(token)) out += "e0";
  }
  return out;
}

class JsonParser {
 public:
  Result<Value> parse(std::string_view text) {
    simdjson::error_code problem = simdjson::SUCCESS;
    if (parser_.capacity() < text.size() || parser_.max_depth() != kMaxDepth + 1) {
      problem = parser_.allocate(std::max(text.size(), parser_.capacity() * 2), kMaxDepth + 1);
    }
    // simdjson reads a little past the end.
    padded_.reserve(text.size() + simdjson::SIMDJSON_PADDING);
    padded_.assign(text);
    simdjson::dom::element root;
    if (problem == simdjson::SUCCESS) problem = parser_.parse(padded_).get(root);
    if (problem == simdjson::SUCCESS) {
      Value value = builder_.build(root);
      if (value.depth() <= kMaxDepth) return value;
      problem = simdjson::DEPTH_ERROR;
    }
    if (problem == simdjson::DEPTH_ERROR) {
      return fail("JSON is nested deeper than the limit of {} levels", kMaxDepth);
    }
    if (const std::string mended = with_long_integers_as_reals(text); mended.size() > text.size()) {
      return parse(mended);
    }
    return fail("invalid JSON: {}", simdjson::error_message(problem));
  }

 private:
  simdjson::dom::parser parser_;
  std::string padded_;
  TreeBuilder builder_;
};

}  // namespace

Result<Value> parse_json(std::string_view text) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  // A parser's buffers are several times its largest input, so only a small one is kept.
  constexpr std::size_t kLargestForKeptParser = 128U << 10U;
  if (text.size() > kLargestForKeptParser) return JsonParser().parse(text);
  thread_local JsonParser kept;
  return kept.parse(text);
}

}  // namespace keelson
