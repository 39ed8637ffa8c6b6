#include "apps/policy/sigstore/identity.h"

#include <openssl/x509v3.h>

#include <algorithm>
#include <array>

#include "keelson/base/text.h"

#include "apps/policy/sigstore/openssl.h"

namespace keelson::policy::sigstore {
namespace {

constexpr int kOldIssuerExtension = 1;
constexpr int kUsernameOid = 7;
// This one and those after it hold a UTF8String in DER. Those before it hold bare text.
constexpr int kIssuerExtension = 8;

// The last part of one of Fulcio's OIDs, or 0.
int fulcio_number(std::string_view oid) {
  constexpr std::string_view kPrefix = "1.3.6.1.4.1.57264.1.";
  if (!oid.starts_with(kPrefix)) return 0;
  const std::int64_t number = parse_integer(oid.substr(kPrefix.size())).value_or(0);
  return number > 0 && number < 1000 ? static_cast<int>(number) : 0;
}

int extension_number(std::string_view name) {
  constexpr std::array<std::string_view, 6> kNames = {
      "oidcIssuer",         "githubWorkflowTrigger",    "githubWorkflowSha",
      "githubWorkflowName", "githubWorkflowRepository", "githubWorkflowRef"};
  const auto* found = std::ranges::find(kNames, name);
  return found == kNames.end() ? fulcio_number(name) : static_cast<int>(found - kNames.begin()) + 1;
}

const ASN1_STRING* text_of_name(const GENERAL_NAME& name) {
  if (name.type == GEN_EMAIL || name.type == GEN_URI || name.type == GEN_DNS) return name.d.ia5;
  const bool is_username = name.type == GEN_OTHERNAME &&
                           fulcio_number(oid_of(name.d.otherName->type_id)) == kUsernameOid &&
                           name.d.otherName->value->type == V_ASN1_UTF8STRING;
  return is_username ? name.d.otherName->value->value.utf8string : nullptr;
}

template <class... Args>
Error identity_mismatch(fmt::format_string<Args...> format, Args&&... args) {
  return Error(fmt::format(format, std::forward<Args>(args)...), kIdentityMismatch);
}

}  // namespace

CertifiedIdentity::CertifiedIdentity(const Certificate& certificate) {
  const Owned<GENERAL_NAMES, GENERAL_NAMES_free> names(static_cast<GENERAL_NAMES*>(
      X509_get_ext_d2i(certificate.openssl(), NID_subject_alt_name, nullptr, nullptr)));
  for (int i = 0; i < sk_GENERAL_NAME_num(names.get()); ++i) {
    const ASN1_STRING* text = text_of_name(*sk_GENERAL_NAME_value(names.get(), i));
    if (text != nullptr) subjects.emplace_back(view_of(text));
  }
  for (int i = 0; i < X509_get_ext_count(certificate.openssl()); ++i) {
    X509_EXTENSION* each = X509_get_ext(certificate.openssl(), i);
    const int number = fulcio_number(oid_of(X509_EXTENSION_get_object(each)));
    if (number == 0) continue;
    const std::string_view bytes = view_of(X509_EXTENSION_get_data(each));
    if (number < kIssuerExtension) {
      extensions.emplace(number, bytes);
    } else if (const auto text = from_der<d2i_ASN1_UTF8STRING, ASN1_UTF8STRING_free>(bytes)) {
      extensions.emplace(number, view_of(text.get()));
    }
  }
}

std::string_view CertifiedIdentity::extension(int number) const {
  const auto found = extensions.find(number);
  return found == extensions.end() ? std::string_view() : found->second;
}

std::string_view CertifiedIdentity::issuer() const {
  return extension(extensions.contains(kIssuerExtension) ? kIssuerExtension : kOldIssuerExtension);
}

Result<IdentityMatcher::Pattern> IdentityMatcher::compile_text(const std::string& text,
                                                               bool wildcards) {
  if (!wildcards || text.find_first_of("*?") == std::string::npos) return Pattern{text};
  std::string expression = "(?s)^";
  for (const char letter : text) {
    if (letter == '*' || letter == '?') {
      expression += letter == '*' ? ".*" : ".";
      continue;
    }
    if (std::string_view(R"(\.+()|[]{}^$)").contains(letter)) expression += '\\';
    expression += letter;
  }
  KEELSON_TRY(expr::Regex regex, expr::Regex::compile(expression + "$"));
  return Pattern{text, std::move(regex)};
}

Result<std::vector<IdentityMatcher::Pattern>> IdentityMatcher::compile_both(
    const std::string& text, bool wildcards, const std::string& regexp, std::string_view what) {
  std::vector<Pattern> patterns;
  if (!text.empty()) {
    KEELSON_TRY(patterns.emplace_back(), compile_text(text, wildcards));
  }
  if (!regexp.empty()) {
    const Result<expr::Regex> regex = expr::Regex::compile(regexp);
    if (!regex)
      return regex.error().within(fmt::format("invalid regexp for {}: {} ", what, regexp));
    patterns.push_back({regexp, *regex});
  }
  return patterns;
}

Result<IdentityMatcher> IdentityMatcher::compile(const Identity& identity) {
  IdentityMatcher matcher;
  KEELSON_TRY(matcher.subject_, compile_both(identity.subject, identity.wildcards,
                                             identity.subject_regexp, "subject"));
  KEELSON_TRY(matcher.issuer_,
              compile_both(identity.issuer, identity.wildcards, identity.issuer_regexp, "issuer"));
  for (const auto& [name, value] : identity.extensions) {
    const int number = extension_number(name);
    if (number == 0) return fail("invalid certificate extension {}", name);
    KEELSON_TRY(Pattern pattern, compile_text(value, identity.wildcards));
    matcher.extensions_.push_back({name, number, std::move(pattern)});
  }
  return matcher;
}

Result<> IdentityMatcher::check(const CertifiedIdentity& identity) const {
  std::vector<std::string> matching = identity.subjects;
  for (const Pattern& pattern : subject_) {
    std::erase_if(matching, [&](const std::string& name) { return !pattern.matches(name); });
    if (!matching.empty()) continue;
    return identity_mismatch("subject mismatch: expected {}, received {}", pattern.text,
                             join(identity.subjects, ", "));
  }
  for (const Pattern& pattern : issuer_) {
    if (pattern.matches(identity.issuer())) continue;
    return identity_mismatch("issuer mismatch: expected {}, received {}", pattern.text,
                             identity.issuer());
  }
  for (const auto& [name, number, pattern] : extensions_) {
    const std::string_view value =
        number == kOldIssuerExtension ? identity.issuer() : identity.extension(number);
    if (pattern.matches(value)) continue;
    return identity_mismatch("extension mismatch: expected {} for key {}, received {}",
                             pattern.text, name, value);
  }
  return {};
}

}  // namespace keelson::policy::sigstore
