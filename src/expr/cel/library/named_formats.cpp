#include <algorithm>
#include <array>

#include "keelson/api/names.h"
#include "keelson/base/text.h"

#include "src/expr/cel/library.h"

namespace keelson::cel {
namespace {

struct NamedFormat {
  std::string_view name;
  bool (*accepts)(std::string_view text);
  std::string_view complaint;
};

bool is_dns1035_label(std::string_view text) { return is_dns_label(text) && text[0] >= 'a'; }

// A prefix for generated names may end in "-".
template <bool (*is_name)(std::string_view)>
bool is_prefix_of(std::string_view text) {
  if (text.size() < 2 || !text.ends_with('-')) return is_name(text);
  return is_name(std::string(text.substr(0, text.size() - 2)) + 'a');
}

// Each dash may be left out.
bool is_uuid(std::string_view text) {
  for (const std::size_t length : {8UZ, 4UZ, 4UZ, 4UZ, 12UZ}) {
    if (length != 8 && text.starts_with('-')) text.remove_prefix(1);
    if (std::min(text.find_first_not_of("0123456789abcdefABCDEF"), text.size()) < length)
      return false;
    text.remove_prefix(length);
  }
  return text.empty();
}

bool is_uri(std::string_view text) { return expr::Url::parse_request(text).has_value(); }
bool is_date(std::string_view text) { return expr::Moment::parse(text, "2006-01-02").has_value(); }

bool is_base64(std::string_view text) {
  return !text.empty() && text.find_first_of("\r\n") == std::string_view::npos &&
         decode_base64(text).has_value();
}

bool is_date_and_time(std::string_view text) {
  return expr::Moment::parse(text).has_value() ||
         expr::Moment::parse(to_lower(text), "2006-01-02t15:04:05z").has_value() ||
         expr::Moment::parse(text, "2006-01-02t15:04:05Z07:00").has_value();
}

constexpr std::string_view kNotALabel =
    "must be at most 63 of a-z, 0-9 and '-', with a letter or digit at both ends";
constexpr std::string_view kNotA1035Label =
    "must be at most 63 of a-z, 0-9 and '-', from a letter to a letter or digit";
constexpr std::string_view kNotASubdomain =
    "must be at most 253 characters of lower-case DNS labels, joined by '.'";

constexpr auto kNamedFormats = std::to_array<NamedFormat>({
    {"dns1123Label", is_dns_label, kNotALabel},
    {"dns1123Subdomain", is_dns_subdomain, kNotASubdomain},
    {"dns1035Label", is_dns1035_label, kNotA1035Label},
    {"dns1123LabelPrefix", is_prefix_of<is_dns_label>, kNotALabel},
    {"dns1123SubdomainPrefix", is_prefix_of<is_dns_subdomain>, kNotASubdomain},
    {"dns1035LabelPrefix", is_prefix_of<is_dns1035_label>, kNotA1035Label},
    {"qualifiedName", is_qualified_name, "must be a name such as 'app' or 'example.com/app'"},
    {"labelValue", is_label_value,
     "must be at most 63 letters, digits, '-', '_' and '.', with a letter or digit at both ends"},
    {"uri", is_uri, "invalid URI"},
    {"uuid", is_uuid, "does not match the UUID format"},
    {"byte", is_base64, "invalid base64"},
    {"date", is_date, "invalid date"},
    {"datetime", is_date_and_time, "invalid datetime"},
});

Result<Datum> format_named(const Call& call) {
  const bool by_argument = !call.arguments.empty();
  const std::string_view name =
      by_argument ? call.text(0) : call.name.substr(call.name.find('.') + 1);
  const NamedFormat* found = std::ranges::find(kNamedFormats, name, &NamedFormat::name);
  if (found == kNamedFormats.end()) return Datum::none();
  KEELSON_TRY(const Datum format, box(kFormatType, found));
  return by_argument ? Datum::some(format) : format;
}

Result<Datum> validate_format(const Call& call) {
  const NamedFormat& format = *unbox<const NamedFormat*>(call[0]);
  return format.accepts(call.text(1)) ? Datum::none()
                                      : Datum::some(Value::array({format.complaint}));
}

constexpr auto kNamedFormatFunctions = std::to_array<Function>({
    {"format.named", "string", format_named},
    {"format.dns1123Label", "", format_named},
    {"format.dns1123Subdomain", "", format_named},
    {"format.dns1035Label", "", format_named},
    {"format.dns1123LabelPrefix", "", format_named},
    {"format.dns1123SubdomainPrefix", "", format_named},
    {"format.dns1035LabelPrefix", "", format_named},
    {"format.qualifiedName", "", format_named},
    {"format.labelValue", "", format_named},
    {"format.uri", "", format_named},
    {"format.uuid", "", format_named},
    {"format.byte", "", format_named},
    {"format.date", "", format_named},
    {"format.datetime", "", format_named},
    {".validate", "kubernetes.NamedFormat, string", validate_format},
});

}  // namespace

std::span<const Function> named_format_functions() { return kNamedFormatFunctions; }

}  // namespace keelson::cel
