#include "apps/policy/engine/variables/url_text.h"

#include <algorithm>
#include <cctype>
#include <vector>

#include "keelson/base/text.h"

namespace keelson::policy {
namespace {

// Percent-encodes all but letters, digits and `kept`.
std::string percent_encoded(std::string_view text, std::string_view kept) {
  std::string encoded;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (std::isalnum(byte) != 0 || kept.contains(c)) {
      encoded += c;
    } else {
      encoded += fmt::format("%{:02X}", byte);
    }
  }
  return encoded;
}

Error not_a_segment(std::string_view text) {
  return Error(fmt::format("a variable gives {}, which cannot be a segment of a path", quote(text)),
               kUnsafeText);
}

// An apiVersion such as "apps/v1" takes the two segments after /apis/.
bool is_group_version(std::string_view url, std::string_view text) {
  const std::vector<std::string_view> parts = split(text, '/');
  return (url == "/apis/" || url == "apis/") && parts.size() == 2 && !parts[0].empty() &&
         !parts[0].starts_with('.') && parts[1].size() > 1 && parts[1][0] == 'v' &&
         std::isdigit(static_cast<unsigned char>(parts[1][1])) != 0;
}

// A server drops such segments, and so reads another path. `at` is a place in the segment.
Result<> check_segment(std::string_view url, std::size_t at) {
  const std::size_t slash = url.substr(0, at).rfind('/');
  const std::size_t start = slash == std::string_view::npos ? 0 : slash + 1;
  const std::string_view segment = url.substr(start, url.find_first_of("/?", at) - start);
  if ((segment.empty() && start > 0) || segment == "." || segment == "..")
    return not_a_segment(segment);
  return {};
}

}  // namespace

Result<std::string> render_url(const Text& url, bool is_service, Variables& variables) {
  std::vector<std::size_t> untrusted_places;
  const auto append = [&](std::string& so_far, const Text::Substitution& piece) -> Result<> {
    const std::string text = as_text(piece.value);
    if (!piece.untrusted) {
      so_far += text;
      return {};
    }
    const bool in_path = !so_far.contains('?');
    const bool two_segments = in_path && is_group_version(so_far, text);
    // The API server decodes %2F before it splits a path, so no escape can hold a slash.
    if (in_path && !is_service && !two_segments && text.contains('/')) return not_a_segment(text);
    if (in_path) untrusted_places.push_back(so_far.size());
    so_far += percent_encoded(text, two_segments ? "-._~/" : "-._~");
    return {};
  };
  KEELSON_TRY(const std::string filled, url.render_string(variables, append));
  const std::string_view whole =
      std::string_view(filled).substr(0, filled.find_last_not_of(" \t\r\n") + 1);
  for (const std::size_t at : untrusted_places) {
    KEELSON_CHECK(check_segment(whole, std::min(at, whole.size())));
  }
  // What a URL cannot hold, such as the spaces of a selector, is encoded here.
  std::string encoded = percent_encoded(trim(whole), "-._~:/?#[]@!$&'()*+,;=%");
  if (!is_service && !encoded.starts_with('/')) encoded.insert(0, "/");
  return encoded;
}

}  // namespace keelson::policy
