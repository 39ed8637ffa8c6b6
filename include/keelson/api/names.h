#pragma once

#include <string_view>

// Kubernetes' rules for names. Any thread.
namespace keelson {

// A namespace: up to 63 of a-z, 0-9 and "-", with a letter or digit at both ends.
bool is_dns_label(std::string_view text);
// Most objects' names: up to 253 characters of such labels, of any length, joined by ".".
bool is_dns_subdomain(std::string_view text);
// A label's or annotation's key: a label value that is not empty, after an optional "subdomain/".
bool is_qualified_name(std::string_view text);
// Empty, or up to 63 letters, digits, "-", "_" and ".", with a letter or digit at both ends.
bool is_label_value(std::string_view text);
// Whether a name can be one segment of a URL's path, as every object's name must: it is not empty,
// "." or "..", and has no "/" or "%".
bool is_path_segment(std::string_view text);

}  // namespace keelson
