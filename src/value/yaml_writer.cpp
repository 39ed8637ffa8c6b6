#include <yaml.h>

#include <algorithm>
#include <cmath>

#include "keelson/base/text.h"
#include "keelson/value/json.h"
#include "keelson/value/yaml.h"

#include "src/value/yaml_scalar.h"

namespace keelson {
namespace {

constexpr std::string_view kDecimalDigits = "0123456789";

// Dates and base-60 numbers are strings to Kubernetes, but not to every reader of YAML 1.1.
bool looks_like_time(std::string_view text) {
  if (text.size() >= 8 && text.find_first_not_of(kDecimalDigits) == 4 && text[4] == '-') {
    const std::string_view date = text.substr(0, text.find_first_of("Tt "));
    const std::string_view clock = text.substr(date.size());
    return std::ranges::count(date, '-') == 2 && date.size() <= 10 &&
           date.find_first_not_of("0123456789-") == std::string_view::npos &&
           (clock.empty() ||
            (std::ranges::count(clock, ':') >= 2 &&
             clock.find_first_not_of("0123456789:.+-Z", 1) == std::string_view::npos));
  }
  if (text.starts_with('-') || text.starts_with('+')) text.remove_prefix(1);
  if (!text.contains(':') || !kDecimalDigits.contains(text.front()) ||
      text.find_first_not_of("0123456789_:.") != std::string_view::npos) {
    return false;
  }
  const std::size_t point = std::min(text.find('.'), text.size());
  if (text.find_first_of(":.", point + 1) != std::string_view::npos) return false;
  const auto places = split(text.substr(0, point), ':');
  return std::all_of(places.begin() + 1, places.end(), [](std::string_view place) {
    return place.size() == 1 || (place.size() == 2 && place < "60");
  });
}

yaml_scalar_style_t style_of(std::string_view text) {
  if (text.contains('\n')) return YAML_LITERAL_SCALAR_STYLE;
  const bool ambiguous = text == "<<" || resolve_plain_scalar(text) || looks_like_time(text);
  return ambiguous ? YAML_DOUBLE_QUOTED_SCALAR_STYLE : YAML_PLAIN_SCALAR_STYLE;
}

// Removes a key's first run of digits or other byte, and ranks it as kubectl does: punctuation,
// then numbers by value, then letters.
auto take_key_token(std::string_view& key) {
  const std::size_t digits = std::min(key.find_first_not_of(kDecimalDigits), key.size());
  std::string_view token = key.substr(0, std::max<std::size_t>(digits, 1));
  key.remove_prefix(token.size());
  const auto first = static_cast<unsigned char>(token.front());
  const bool letter = first >= 0x80 || ((first | 0x20U) >= 'a' && (first | 0x20U) <= 'z');
  if (digits > 0) token.remove_prefix(std::min(token.find_first_not_of('0'), digits));
  return std::tuple(letter, digits > 0, token.size(), token, digits);
}

bool prints_before(const Member* left, const Member* right) {
  std::string_view left_key = left->name();
  std::string_view right_key = right->name();
  while (!left_key.empty() && !right_key.empty()) {
    const auto order = take_key_token(left_key) <=> take_key_token(right_key);
    if (order != 0) return order < 0;
  }
  return left_key.size() < right_key.size();
}

class YamlWriter {
 public:
  explicit YamlWriter(std::string& out) {
    if (yaml_emitter_initialize(&emitter_) == 0) fatal("out of memory");
    yaml_emitter_set_unicode(&emitter_, 1);
    yaml_emitter_set_output(
        &emitter_,
        [](void* text, unsigned char* bytes, std::size_t size) {
          static_cast<std::string*>(text)->append(reinterpret_cast<const char*>(bytes), size);
          return 1;
        },
        &out);
  }
  YamlWriter(const YamlWriter&) = delete;
  YamlWriter& operator=(const YamlWriter&) = delete;
  ~YamlWriter() { yaml_emitter_delete(&emitter_); }

  // The stream is left open: ending it can add a "..." line, which kubectl does not print.
  void document(const Value& root) {
    emit(yaml_stream_start_event_initialize(&event_, YAML_UTF8_ENCODING));
    emit(yaml_document_start_event_initialize(&event_, nullptr, nullptr, nullptr, 1));
    node(root);
    emit(yaml_document_end_event_initialize(&event_, 1));
  }

 private:
  void node(const Value& value) {
    if (value.is_map()) {
      map(value);
    } else if (value.is_array()) {
      emit(yaml_sequence_start_event_initialize(&event_, nullptr, nullptr, 1,
                                                YAML_BLOCK_SEQUENCE_STYLE));
      for (const Value& item : value.items()) node(item);
      emit(yaml_sequence_end_event_initialize(&event_));
    } else if (value.is_string()) {
      string(value.as_string());
    } else {
      const double number = value.as_real();
      const bool as_real = value.is_real() && std::isfinite(number) &&
                           (number != std::trunc(number) || std::abs(number) >= 0x1p63);
      emit(prepare_scalar(as_real ? format_yaml_real(number) : to_json(value),
                          YAML_PLAIN_SCALAR_STYLE));
    }
  }

  void map(const Value& value) {
    std::vector<const Member*> members;
    members.reserve(value.size());
    for (const Member& member : value.members()) members.push_back(&member);
    std::ranges::sort(members, prints_before);
    emit(yaml_mapping_start_event_initialize(&event_, nullptr, nullptr, 1,
                                             YAML_BLOCK_MAPPING_STYLE));
    for (const Member* member : members) {
      string(member->name());
      node(member->value);
    }
    emit(yaml_mapping_end_event_initialize(&event_));
  }

  void string(std::string_view text) {
    int prepared = prepare_scalar(text, style_of(text));
    // libyaml refuses text that is not UTF-8.
    if (prepared == 0) {
      prepared =
          prepare_scalar(encode_base64(text), YAML_PLAIN_SCALAR_STYLE, "tag:yaml.org,2002:binary");
    }
    emit(prepared);
  }

  int prepare_scalar(std::string_view text, yaml_scalar_style_t style, const char* tag = nullptr) {
    const int implicit = tag == nullptr ? 1 : 0;
    return yaml_scalar_event_initialize(&event_, nullptr, reinterpret_cast<const yaml_char_t*>(tag),
                                        reinterpret_cast<const yaml_char_t*>(text.data()),
                                        static_cast<int>(text.size()), implicit, implicit, style);
  }

  void emit(int prepared) {
    if (prepared == 0 || yaml_emitter_emit(&emitter_, &event_) == 0) fatal("cannot write YAML");
  }

  yaml_emitter_t emitter_{};
  yaml_event_t event_{};
};

}  // namespace

std::string to_yaml(const Value& value) {
  std::string out;
  YamlWriter(out).document(value);
  return out;
}

}  // namespace keelson
