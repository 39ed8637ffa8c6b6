#include <openssl/evp.h>

#include "keelson/base/text.h"
#include "keelson/expr/formats.h"
#include "keelson/expr/strings.h"
#include "keelson/value/json.h"
#include "keelson/value/yaml.h"

#include "apps/policy/engine/functions/groups.h"
#include "apps/policy/engine/image_reference.h"

namespace keelson::policy::functions {
namespace {

Result<Value> base64_decode(const Call& call) {
  KEELSON_TRY(const std::string bytes, decode_base64(text_at(call, 0)));
  return Value(bytes);
}

Result<Value> base64_encode(const Call& call) { return Value(encode_base64(text_at(call, 0))); }
Result<Value> from_json(const Call& call) { return parse_json(text_at(call, 0)); }

// Only the first document counts.
Result<Value> from_yaml(const Call& call) {
  KEELSON_TRY(const auto documents, parse_yaml_documents({text_at(call, 0)}));
  return documents.empty() ? Value() : documents[0].value;
}

// The function's name is the algorithm's.
Result<Value> digest(const Call& call) {
  const std::string_view text = text_at(call, 0);
  std::array<unsigned char, EVP_MAX_MD_SIZE> hash{};
  std::size_t size = 0;
  if (EVP_Q_digest(nullptr, std::string(call.name).c_str(), nullptr, text.data(), text.size(),
                   hash.data(), &size) != 1) {
    return refuse(call, "OpenSSL does not offer this hash");
  }
  return Value(expr::encode_hex({reinterpret_cast<const char*>(hash.data()), size}));
}

Result<Value> image_normalize(const Call& call) {
  const auto image =
      parse_image_reference(text_at(call, 0), static_cast<const Configuration*>(call.context));
  if (!image) return refuse(call, image.error().message());
  return Value(image->reference());
}

Result<Value> is_external_url(const Call& call) {
  KEELSON_TRY(const expr::Url url, expr::Url::parse(text_at(call, 0)));
  if (const auto address = expr::IpAddress::parse(url.hostname())) {
    return Value(!address->unmapped().is_loopback() && !address->unmapped().is_private());
  }
  if (equal_ignoring_case(url.hostname(), "localhost")) return Value(false);
  return refuse(call, fmt::format("looking up the host name {} is not supported: only IP addresses "
                                  "and localhost are",
                                  quote(url.hostname())));
}

}  // namespace

std::vector<Function> encoding_functions() {
  return {
      {"base64_decode", {kString}, base64_decode, nullptr, kString, "decodes base64"},
      {"base64_encode", {kString}, base64_encode, nullptr, kString, "encodes as base64"},
      {"parse_json", {kString}, from_json, nullptr, kAny, "reads JSON"},
      {"parse_yaml", {kString}, from_yaml, nullptr, kAny, "reads a YAML document"},
      {"md5", {kString}, digest, nullptr, kString, "the MD5 hash, in hexadecimal"},
      {"sha1", {kString}, digest, nullptr, kString, "the SHA-1 hash, in hexadecimal"},
      {"sha256", {kString}, digest, nullptr, kString, "the SHA-256 hash, in hexadecimal"},
      {"image_normalize",
       {kString},
       image_normalize,
       nullptr,
       kString,
       "an image's name with its registry and its tag or digest"},
      {"is_external_url",
       {kString},
       is_external_url,
       nullptr,
       kBoolean,
       "whether a URL's IP address is neither private nor loopback"},
      {"x509_decode",
       {kString},
       x509_decode,
       nullptr,
       kObject,
       "the fields of an RSA certificate or certificate request in PEM"},
  };
}

}  // namespace keelson::policy::functions
