#pragma once

#include <cstdint>
#include <string_view>

namespace keelson::policy {

enum class AnchorKind : std::uint8_t {
  none,           // key
  condition,      // (key)
  global,         // <(key)
  negation,       // X(key)
  add_if_absent,  // +(key)
  equality,       // =(key)
  existence,      // ^(key)
};

// A key of a pattern or a patch, taken apart. `key` points into the text that was parsed.
struct Anchor {
  AnchorKind kind = AnchorKind::none;
  std::string_view key;
};

Anchor parse_anchor(std::string_view text);

}  // namespace keelson::policy
