#include "keelson/base/base64url.h"

#include <algorithm>

#include "keelson/base/text.h"

namespace keelson {

std::string encode_base64url(std::string_view bytes) {
  std::string text = encode_base64(bytes);
  std::erase(text, '=');
  std::ranges::replace(text, '+', '-');
  std::ranges::replace(text, '/', '_');
  return text;
}

Result<std::string> decode_base64url(std::string_view text) {
  if (text.find_first_of("+/=") != std::string_view::npos) return fail("it is not base64url");
  std::string standard(text);
  std::ranges::replace(standard, '-', '+');
  std::ranges::replace(standard, '_', '/');
  standard.append((4 - (standard.size() % 4)) % 4, '=');
  return decode_base64(standard);
}

}  // namespace keelson
