#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// HTTP/2 frames written by hand, for a peer that does what a library would not.
namespace keelson::http::frames {

enum Type : std::uint8_t {
  kData = 0,
  kHeaders = 1,
  kReset = 3,
  kSettings = 4,
  kPing = 6,
  kGoAway = 7,
  kContinuation = 9,
};
inline constexpr unsigned kEndStream = 1;
inline constexpr unsigned kEndHeaders = 4;
inline constexpr unsigned kRefusedStream = 7;
inline constexpr unsigned kCancel = 8;

inline std::string number(std::size_t value, unsigned bytes = 4) {
  std::string text;
  while (bytes-- > 0) text += static_cast<char>(value >> (8 * bytes));
  return text;
}

inline std::string frame(Type type, unsigned flags, unsigned stream,
                         const std::string& payload = {}) {
  return number(payload.size(), 3) + number(type, 1) + number(flags, 1) + number(stream) + payload;
}

inline std::string preface() { return "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frame(kSettings, 0, 0); }

// GET https://a<path>, from HPACK's static table.
inline std::string get(unsigned stream, const std::string& path,
                       unsigned flags = kEndStream | kEndHeaders) {
  return frame(kHeaders, flags, stream, "\x82\x87\1\1a\4" + number(path.size(), 1) + path);
}

}  // namespace keelson::http::frames
