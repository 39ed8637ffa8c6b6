#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509.h>

#include <algorithm>
#include <map>

#include "keelson/base/text.h"
#include "keelson/expr/formats.h"
#include "keelson/expr/strings.h"

#include "apps/policy/engine/functions/groups.h"

// Policies see Go's x509.Certificate as JSON, which has the raw bytes of many fields. So OpenSSL
// validates the certificate as a whole, and the fields are then read from the DER.
namespace keelson::policy::functions {
namespace {

const unsigned char* der_bytes(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

// One element of DER. What is missing or broken reads as empty.
struct Der {
  std::string_view whole;
  std::string_view content;
  int tag = -1;
  bool context_specific = false;

  static Der read(std::string_view bytes) {
    const unsigned char* at = der_bytes(bytes);
    long length = 0;  // NOLINT(google-runtime-int): OpenSSL's type.
    int tag = 0;
    int tag_class = 0;
    constexpr unsigned kBroken = 0x80;
    if (bytes.empty() ||
        (static_cast<unsigned>(ASN1_get_object(&at, &length, &tag, &tag_class, std::ssize(bytes))) &
         kBroken) != 0) {
      return {};
    }
    const auto header = static_cast<std::size_t>(at - der_bytes(bytes));
    const std::string_view all = bytes.substr(0, header + static_cast<std::size_t>(length));
    return {all, all.substr(header), tag, tag_class == V_ASN1_CONTEXT_SPECIFIC};
  }

  std::vector<Der> children() const {
    std::vector<Der> found;
    for (std::string_view rest = content; !rest.empty();) {
      const Der child = read(rest);
      if (child.whole.empty()) break;
      found.push_back(child);
      rest.remove_prefix(child.whole.size());
    }
    return found;
  }

  Der child(std::size_t index) const {
    const auto all = children();
    return index < all.size() ? all[index] : Der{};
  }

  Der find(int wanted, bool tagged = true) const {
    for (const Der& inner : children()) {
      if (inner.tag == wanted && inner.context_specific == tagged) return inner;
    }
    return {};
  }

  bool flag() const { return !content.empty() && content[0] != 0; }
  // The bits of a BIT STRING, without its leading count of unused bits.
  std::string_view bits() const { return content.substr(content.empty() ? 0 : 1); }

  std::string decimal() const {
    const std::unique_ptr<BIGNUM, decltype(&BN_free)> number(
        BN_bin2bn(der_bytes(content), static_cast<int>(content.size()), nullptr), BN_free);
    char* digits = number ? BN_bn2dec(number.get()) : nullptr;
    std::string text = digits != nullptr ? digits : "";
    OPENSSL_free(digits);
    return text;
  }

  Value number(int otherwise = 0) const {
    return whole.empty() ? Value(otherwise)
                         : jmespath::number(expr::parse_real(decimal()).value_or(0));
  }

  std::string oid() const {
    const unsigned char* at = der_bytes(whole);
    const std::unique_ptr<ASN1_OBJECT, decltype(&ASN1_OBJECT_free)> object(
        d2i_ASN1_OBJECT(nullptr, &at, std::ssize(whole)), ASN1_OBJECT_free);
    std::array<char, 256> text{};
    if (object) OBJ_obj2txt(text.data(), text.size(), object.get(), 1);
    return text.data();
  }

  Value oid_numbers() const {
    const std::string dotted = oid();
    std::vector<Value> numbers;
    for (const auto part : split(dotted, '.'))
      numbers.emplace_back(parse_integer(part).value_or(0));
    return Value::array(std::move(numbers));
  }

  std::string text() const {
    if (tag != V_ASN1_BMPSTRING) return std::string(content);
    std::string out;
    for (std::size_t i = 0; i + 1 < content.size(); i += 2) {
      expr::append_character(out, (der_bytes(content)[i] * 256U) + der_bytes(content)[i + 1]);
    }
    return out;
  }

  Value time() const {
    const bool short_year = tag == V_ASN1_UTCTIME;
    const std::string_view century = content < "50" ? "20" : "19";
    const auto moment = expr::Moment::parse(fmt::format("{}{}", short_year ? century : "", content),
                                            "20060102150405Z0700");
    return moment ? Value(moment->text()) : Value();
  }
};

// A Go struct: a list that nothing was added to is null.
class GoFields {
 public:
  explicit GoFields(std::string_view lists) {
    for (const std::string_view name : split(lists, ' ')) lists_[name];
  }
  void add(std::string_view list, Value item) { lists_[list].push_back(std::move(item)); }
  void set(std::string_view name, Value value) { members_.push_back({name, std::move(value)}); }
  Value finish() {
    for (auto& [name, list] : lists_)
      set(name, list.empty() ? Value() : Value::array(std::move(list)));
    return Value::map(std::move(members_));
  }

 private:
  std::map<std::string_view, std::vector<Value>> lists_;
  std::vector<Member> members_;
};

Value decode_name(const Der& name) {
  const std::map<std::string_view, std::string_view> lists = {
      {"2.5.4.6", "Country"},       {"2.5.4.7", "Locality"},
      {"2.5.4.8", "Province"},      {"2.5.4.9", "StreetAddress"},
      {"2.5.4.10", "Organization"}, {"2.5.4.11", "OrganizationalUnit"},
      {"2.5.4.17", "PostalCode"}};
  GoFields out(
      "Country Locality Province StreetAddress Organization OrganizationalUnit PostalCode "
      "Names ExtraNames");
  out.set("CommonName", "");
  out.set("SerialNumber", "");
  for (const Der& group : name.children()) {
    for (const Der& attribute : group.children()) {
      const std::string type = attribute.child(0).oid();
      const Value text = attribute.child(1).text();
      out.add("Names", Value::map({{"Type", attribute.child(0).oid_numbers()}, {"Value", text}}));
      if (type == "2.5.4.3") out.set("CommonName", text);
      if (type == "2.5.4.5") out.set("SerialNumber", text);
      if (const auto list = lists.find(type); list != lists.end()) out.add(list->second, text);
    }
  }
  return out.finish();
}

Value decode_ip(std::string_view bytes) {
  expr::IpAddress address{.is_v6 = bytes.size() > 4};
  std::ranges::copy(bytes.substr(0, address.bytes.size()), address.bytes.begin());
  return address.unmapped().text();
}

Value decode_uri(std::string_view text) {
  const expr::Url url = expr::Url::parse(text).value_or(expr::Url{});
  return Value::map({{"Scheme", url.scheme},
                     {"Opaque", url.opaque},
                     {"User", nullptr},
                     {"Host", url.host},
                     {"Path", url.path},
                     {"RawPath", ""},
                     {"OmitHost", false},
                     {"ForceQuery", false},
                     {"RawQuery", url.query},
                     {"Fragment", url.fragment},
                     {"RawFragment", ""}});
}

enum GeneralName : std::uint8_t { kEmailName = 1, kDnsName = 2, kUriName = 6, kIpName = 7 };

void decode_alternative_names(const Der& names, GoFields& out) {
  for (const Der& name : names.children()) {
    if (name.tag == kEmailName) out.add("EmailAddresses", name.content);
    if (name.tag == kDnsName) out.add("DNSNames", name.content);
    if (name.tag == kUriName) out.add("URIs", decode_uri(name.content));
    if (name.tag == kIpName) out.add("IPAddresses", decode_ip(name.content));
  }
}

void decode_name_constraints(const Der& constraints, GoFields& out) {
  for (const Der& subtrees : constraints.children()) {
    const bool permitted = subtrees.tag == 0;
    for (const Der& subtree : subtrees.children()) {
      const Der name = subtree.child(0);
      const std::size_t half = name.content.size() / 2;
      if (name.tag == kEmailName)
        out.add(permitted ? "PermittedEmailAddresses" : "ExcludedEmailAddresses", name.content);
      if (name.tag == kDnsName)
        out.add(permitted ? "PermittedDNSDomains" : "ExcludedDNSDomains", name.content);
      if (name.tag == kUriName)
        out.add(permitted ? "PermittedURIDomains" : "ExcludedURIDomains", name.content);
      if (name.tag != kIpName) continue;
      out.add(permitted ? "PermittedIPRanges" : "ExcludedIPRanges",
              Value::map({{"IP", decode_ip(name.content.substr(0, half))},
                          {"Mask", encode_base64(name.content.substr(half))}}));
    }
  }
}

void decode_extended_usages(const Der& usages, GoFields& out) {
  // In the order of Go's numbers for them.
  constexpr auto kKnown = std::to_array<std::string_view>(
      {"2.5.29.37.0", "1.3.6.1.5.5.7.3.1", "1.3.6.1.5.5.7.3.2", "1.3.6.1.5.5.7.3.3",
       "1.3.6.1.5.5.7.3.4", "1.3.6.1.5.5.7.3.5", "1.3.6.1.5.5.7.3.6", "1.3.6.1.5.5.7.3.7",
       "1.3.6.1.5.5.7.3.8", "1.3.6.1.5.5.7.3.9", "1.3.6.1.4.1.311.10.3.3", "2.16.840.1.113730.4.1",
       "1.3.6.1.4.1.311.2.1.22", "1.3.6.1.4.1.311.61.1.1"});
  for (const Der& usage : usages.children()) {
    const auto* known = std::ranges::find(kKnown, usage.oid());
    if (known == kKnown.end()) {
      out.add("UnknownExtKeyUsage", usage.oid_numbers());
    } else {
      out.add("ExtKeyUsage", known - kKnown.begin());
    }
  }
}

int decode_key_usage(std::string_view bits) {
  unsigned usage = 0;
  for (unsigned i = 0; i < 9 && i / 8 < bits.size(); ++i) {
    if ((der_bytes(bits)[i / 8] & (0x80U >> (i % 8))) != 0) usage |= 1U << i;
  }
  return static_cast<int>(usage);
}

// Go tells a limit of zero from none by a second field.
void set_limit(GoFields& out, std::string_view name, const Der& limit, int otherwise = 0) {
  out.set(name, limit.number(otherwise));
  out.set(fmt::format("{}Zero", name), limit.number(-1) == Value(0));
}

void decode_locations(const std::string& id, const Der& value, GoFields& out) {
  for (const Der& entry : value.children()) {
    if (id == "2.5.29.31") {
      for (const Der& name : entry.find(0).find(0).children()) {
        if (name.tag == kUriName) out.add("CRLDistributionPoints", name.content);
      }
    } else if (entry.child(1).tag == kUriName) {
      const std::string method = entry.child(0).oid();
      if (method == "1.3.6.1.5.5.7.48.1") out.add("OCSPServer", entry.child(1).content);
      if (method == "1.3.6.1.5.5.7.48.2") out.add("IssuingCertificateURL", entry.child(1).content);
    }
  }
}

// False when Go does not know the extension either.
bool decode_extension(const std::string& id, const Der& value, bool critical, GoFields& out) {
  if (id == "2.5.29.14") {
    out.set("SubjectKeyId", encode_base64(value.content));
  } else if (id == "2.5.29.15") {
    out.set("KeyUsage", decode_key_usage(value.bits()));
  } else if (id == "2.5.29.19") {
    out.set("BasicConstraintsValid", true);
    out.set("IsCA", value.find(V_ASN1_BOOLEAN, false).flag());
    set_limit(out, "MaxPathLen", value.find(V_ASN1_INTEGER, false), -1);
  } else if (id == "2.5.29.30") {
    out.set("PermittedDNSDomainsCritical", critical);
    decode_name_constraints(value, out);
  } else if (id == "2.5.29.31" || id == "1.3.6.1.5.5.7.1.1") {
    decode_locations(id, value, out);
  } else if (id == "2.5.29.32") {
    for (const Der& policy : value.children()) {
      out.add("Policies", policy.child(0).oid());
      out.add("PolicyIdentifiers", policy.child(0).oid_numbers());
    }
  } else if (id == "2.5.29.33") {
    for (const Der& mapping : value.children()) {
      out.add("PolicyMappings", Value::map({{"IssuerDomainPolicy", mapping.child(0).oid()},
                                            {"SubjectDomainPolicy", mapping.child(1).oid()}}));
    }
  } else if (id == "2.5.29.35") {
    if (const Der key = value.find(0); !key.whole.empty())
      out.set("AuthorityKeyId", encode_base64(key.content));
  } else if (id == "2.5.29.36") {
    set_limit(out, "RequireExplicitPolicy", value.find(0));
    set_limit(out, "InhibitPolicyMapping", value.find(1));
  } else if (id == "2.5.29.37") {
    decode_extended_usages(value, out);
  } else if (id == "2.5.29.54") {
    set_limit(out, "InhibitAnyPolicy", value);
  } else {
    return false;
  }
  return true;
}

void decode_extensions(const Der& extensions, bool of_certificate, GoFields& out) {
  for (const Der& extension : extensions.children()) {
    const Der id = extension.child(0);
    const bool critical = extension.find(V_ASN1_BOOLEAN, false).flag();
    const std::string_view bytes = extension.find(V_ASN1_OCTET_STRING, false).content;
    out.add("Extensions", Value::map({{"Id", id.oid_numbers()},
                                      {"Critical", critical},
                                      {"Value", encode_base64(bytes)}}));
    if (id.oid() == "2.5.29.17") {
      decode_alternative_names(Der::read(bytes), out);
    } else if (of_certificate && !decode_extension(id.oid(), Der::read(bytes), critical, out) &&
               critical) {
      out.add("UnhandledCriticalExtensions", id.oid_numbers());
    }
  }
}

// The number of Go's x509.SignatureAlgorithm for this identifier.
int signature_algorithm(const Der& identifier) {
  const std::map<std::string_view, int> numbers = {{"1.2.840.113549.1.1.4", 2},
                                                   {"1.2.840.113549.1.1.5", 3},
                                                   {"1.2.840.113549.1.1.11", 4},
                                                   {"1.2.840.113549.1.1.12", 5},
                                                   {"1.2.840.113549.1.1.13", 6},
                                                   {"1.2.840.10045.4.1", 9},
                                                   {"1.2.840.10045.4.3.2", 10},
                                                   {"1.2.840.10045.4.3.3", 11},
                                                   {"1.2.840.10045.4.3.4", 12},
                                                   {"2.16.840.1.101.3.4.2.1", 13},
                                                   {"2.16.840.1.101.3.4.2.2", 14},
                                                   {"2.16.840.1.101.3.4.2.3", 15},
                                                   {"1.3.101.112", 16}};
  std::string id = identifier.child(0).oid();
  // RSA-PSS has one identifier, and Go tells its variants apart by their hash.
  if (id == "1.2.840.113549.1.1.10") id = identifier.child(1).find(0).child(0).child(0).oid();
  const auto found = numbers.find(id);
  return found == numbers.end() ? 0 : found->second;
}

// What certificates and requests share.
Result<> decode_signed(const Der& all, const Der& subject, const Der& key, GoFields& out) {
  if (key.child(0).child(0).oid() != "1.2.840.113549.1.1.1") {
    return fail("certificate should use rsa algorithm");
  }
  const Der numbers = Der::read(key.child(1).bits());
  out.set("PublicKey",
          Value::map({{"N", numbers.child(0).decimal()}, {"E", numbers.child(1).number()}}));
  out.set("PublicKeyAlgorithm", 1);
  out.set("Raw", encode_base64(all.whole));
  out.set("RawSubject", encode_base64(subject.whole));
  out.set("RawSubjectPublicKeyInfo", encode_base64(key.whole));
  out.set("Subject", decode_name(subject));
  out.set("Signature", encode_base64(all.child(2).bits()));
  out.set("SignatureAlgorithm", signature_algorithm(all.child(1)));
  return {};
}

Result<Value> decode_certificate(const Der& all) {
  const Der body = all.child(0);
  const std::size_t first = body.child(0).context_specific ? 1 : 0;
  GoFields out(
      "Extensions ExtraExtensions UnhandledCriticalExtensions ExtKeyUsage UnknownExtKeyUsage "
      "OCSPServer IssuingCertificateURL DNSNames EmailAddresses IPAddresses URIs "
      "PermittedDNSDomains ExcludedDNSDomains PermittedIPRanges ExcludedIPRanges "
      "PermittedEmailAddresses ExcludedEmailAddresses PermittedURIDomains ExcludedURIDomains "
      "CRLDistributionPoints PolicyIdentifiers Policies PolicyMappings");
  KEELSON_CHECK(decode_signed(all, body.child(first + 4), body.child(first + 5), out));
  for (const char* name : {"BasicConstraintsValid", "IsCA", "PermittedDNSDomainsCritical"})
    out.set(name, false);
  for (const char* name : {"SubjectKeyId", "AuthorityKeyId"}) out.set(name, nullptr);
  for (const char* name :
       {"MaxPathLen", "InhibitAnyPolicy", "InhibitPolicyMapping", "RequireExplicitPolicy"}) {
    set_limit(out, name, {});
  }
  out.set("KeyUsage", 0);
  out.set("RawTBSCertificate", encode_base64(body.whole));
  out.set("Version", (body.find(0).child(0).number().as_integer() % 3) + 1);
  out.set("SerialNumber", body.child(first).number());
  out.set("RawIssuer", encode_base64(body.child(first + 2).whole));
  out.set("Issuer", decode_name(body.child(first + 2)));
  out.set("NotBefore", body.child(first + 3).child(0).time());
  out.set("NotAfter", body.child(first + 3).child(1).time());
  decode_extensions(body.find(3).child(0), true, out);
  return out.finish();
}

Result<Value> decode_certificate_request(const Der& all) {
  const Der body = all.child(0);
  GoFields out("Attributes Extensions ExtraExtensions DNSNames EmailAddresses IPAddresses URIs");
  KEELSON_CHECK(decode_signed(all, body.child(1), body.child(2), out));
  out.set("RawTBSCertificateRequest", encode_base64(body.whole));
  out.set("Version", body.child(0).number());
  for (const Der& attribute : body.find(0).children()) {
    if (attribute.child(0).oid() != "1.2.840.113549.1.9.14") continue;
    const Der extensions = attribute.child(1).child(0);
    decode_extensions(extensions, false, out);
    std::vector<Value> pairs;
    for (const Der& extension : extensions.children()) {
      const Der second = extension.child(1);
      pairs.push_back(Value::map(
          {{"Type", extension.child(0).oid_numbers()},
           {"Value", second.tag == V_ASN1_BOOLEAN ? Value(second.flag())
                                                  : Value(encode_base64(second.content))}}));
    }
    out.add("Attributes", Value::map({{"Type", attribute.child(0).oid_numbers()},
                                      {"Value", Value::array({Value::array(std::move(pairs))})}}));
  }
  return out.finish();
}

bool is_well_formed(std::string_view bytes, const ASN1_ITEM* type) {
  const unsigned char* at = der_bytes(bytes);
  ASN1_VALUE* parsed = ASN1_item_d2i(nullptr, &at, std::ssize(bytes), type);
  const bool whole = parsed != nullptr && at == der_bytes(bytes) + bytes.size();
  ASN1_item_free(parsed, type);
  return whole;
}

Result<Value> decode_pem(std::string_view text) {
  const std::unique_ptr<BIO, decltype(&BIO_free)> source(
      BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), BIO_free);
  char* name = nullptr;
  char* headers = nullptr;
  unsigned char* data = nullptr;
  long size = 0;  // NOLINT(google-runtime-int): OpenSSL's type.
  if (!source || PEM_read_bio(source.get(), &name, &headers, &data, &size) != 1) {
    return fail("failed to decode PEM block");
  }
  const std::string type = name;
  const std::string bytes(reinterpret_cast<const char*>(data), static_cast<std::size_t>(size));
  OPENSSL_free(name);
  OPENSSL_free(headers);
  OPENSSL_free(data);
  const bool request = type == "CERTIFICATE REQUEST";
  if (!request && type != "CERTIFICATE") {
    return fail("PEM block neither contains a CERTIFICATE or CERTIFICATE REQUEST");
  }
  if (!is_well_formed(bytes, request ? ASN1_ITEM_rptr(X509_REQ) : ASN1_ITEM_rptr(X509))) {
    return fail("x509: malformed certificate");
  }
  return request ? decode_certificate_request(Der::read(bytes))
                 : decode_certificate(Der::read(bytes));
}

}  // namespace

Result<Value> x509_decode(const Call& call) {
  constexpr std::size_t kMaxPemBytes = 1U << 20U;
  // The first block is all that counts, however long the bundle.
  auto decoded = decode_pem(text_at(call, 0).substr(0, kMaxPemBytes));
  // An error left in OpenSSL's queue would be blamed on this thread's next TLS call.
  ERR_clear_error();
  return decoded;
}

}  // namespace keelson::policy::functions
