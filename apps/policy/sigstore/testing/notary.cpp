#include <cbor.h>
#include <openssl/ec.h>

#include "keelson/base/base64url.h"
#include "keelson/base/text.h"
#include "keelson/value/json.h"

#include "apps/policy/sigstore/openssl.h"
#include "apps/policy/sigstore/testing/parts.h"

namespace keelson::policy::sigstore {
namespace {

constexpr std::string_view kTestStampHeader = "io.cncf.notary.timestampSignature";

std::string cbor_head(auto encode, std::uint64_t number) {
  std::array<unsigned char, 9> head{};
  return std::string(view_of(head.data(), encode(number, head.data(), head.size())));
}

std::string cbor_blob(std::string_view bytes) {
  return cbor_head(cbor_encode_bytestring_start, bytes.size()).append(bytes);
}

// An integer, a text, or an array of those. A text that is a time gets COSE's form of one.
std::string to_cbor(const Value& value) {
  if (value.is_integer()) {
    const std::int64_t number = value.as_integer();
    return number < 0 ? cbor_head(cbor_encode_negint, static_cast<std::uint64_t>(-1 - number))
                      : cbor_head(cbor_encode_uint, static_cast<std::uint64_t>(number));
  }
  if (const Result<Timestamp> time = parse_timestamp(value.as_string())) {
    return cbor_head(cbor_encode_tag, 1) + to_cbor(time->time_since_epoch() / 1s);
  }
  if (value.is_string()) {
    return cbor_head(cbor_encode_string_start, value.as_string().size()).append(value.as_string());
  }
  std::string bytes = cbor_head(cbor_encode_array_start, value.size());
  for (const Value& item : value.items()) bytes += to_cbor(item);
  return bytes;
}

std::string cose_headers(const Value& headers) {
  const Value numbers = Value::map(
      {{"alg", 1}, {"crit", 2}, {"cty", 3}, {"ES256", -7}, {"ES384", -35}, {"PS256", -37}});
  const auto encode = [&](const Value& value) {
    return to_cbor(numbers.contains(value.as_string()) ? numbers[value.as_string()] : value);
  };
  std::string bytes = cbor_head(cbor_encode_map_start, headers.size());
  for (const Member& header : headers.members()) bytes += encode(header.key) + encode(header.value);
  return bytes;
}

}  // namespace

struct TestNotary::Signer {
  std::string sign(std::string_view message) const {
    const bool large = type == TestKey::Type::p384;
    std::string der = leaf.key.sign(message, large ? Hash::sha384 : Hash::sha256, true);
    if (type == TestKey::Type::rsa) return der;
    const auto pair = from_der<d2i_ECDSA_SIG, ECDSA_SIG_free>(der);
    const int half = large ? 48 : 32;
    std::array<unsigned char, 96> bytes{};
    BN_bn2binpad(ECDSA_SIG_get0_r(pair.get()), bytes.data(), half);
    BN_bn2binpad(ECDSA_SIG_get0_s(pair.get()), bytes.data() + half, half);
    return std::string(view_of(bytes.data(), 2UZ * static_cast<std::size_t>(half)));
  }

  Timestamp now;
  TestKey::Type type;
  TestCertificate root;
  TestCertificate leaf;
};

TestNotary::TestNotary(Timestamp now, TestKey::Type type,
                       const std::map<std::string, std::string>& extensions) {
  const TestCertificate root = TestCertificate::issue(
      TestKey(), {"test notary root", now - 24h, now + 8760h, authority_extensions()});
  TestExtensions all = extensions;
  all.merge(leaf_extensions("codeSigning"));
  const TestCertificate leaf =
      TestCertificate::issue(TestKey(type), {"test signer", now - 24h, now + 8760h, all}, &root);
  signer_ = std::make_shared<Signer>(Signer{now, type, root, leaf});
}

std::string TestNotary::certificate() const { return signer_->root.pem(); }

std::string TestNotary::signing_certificate() const { return signer_->leaf.pem(); }

std::string TestNotary::sign(std::string_view media_type, const Value& target, const Value& headers,
                             const TestSigstore* tsa) const {
  const Signer& signer = *signer_;
  Value all = Value::map({{"alg", signer.type == TestKey::Type::rsa    ? "PS256"
                                  : signer.type == TestKey::Type::p384 ? "ES384"
                                                                       : "ES256"},
                          {"cty", "application/vnd.cncf.notary.payload.v1+json"},
                          {"crit", Value::array({"io.cncf.notary.signingScheme"})},
                          {"io.cncf.notary.signingScheme", "notary.x509"},
                          {"io.cncf.notary.signingTime", format_timestamp(signer.now)}});
  for (const Member& header : headers.members()) all = all.with(header.name(), header.value);
  const std::string payload = to_json(Value::map({{"targetArtifact", target}}));
  const auto stamp = [&](std::string_view signature) {
    const TestCertificate& authority = tsa->services().tsa;
    return authority.stamp(signature, signer.now, {&authority, 1});
  };

  if (media_type == kNotaryCose) {
    const std::string head = cbor_blob(cose_headers(all));
    const std::string four = cbor_head(cbor_encode_array_start, 4);
    const std::string signature =
        signer.sign(four + to_cbor("Signature1") + head + cbor_blob("") + cbor_blob(payload));
    std::string unprotected = cbor_head(cbor_encode_map_start, tsa != nullptr ? 2 : 1) +
                              to_cbor(33) + cbor_head(cbor_encode_array_start, 2) +
                              cbor_blob(signer.leaf.der) + cbor_blob(signer.root.der);
    if (tsa != nullptr) unprotected += to_cbor(kTestStampHeader) + cbor_blob(stamp(signature));
    return cbor_head(cbor_encode_tag, 18) + four + head + unprotected + cbor_blob(payload) +
           cbor_blob(signature);
  }
  const std::string head = encode_base64url(to_json(all));
  const std::string signature = signer.sign(head + "." + encode_base64url(payload));
  Value unprotected = Value().with(
      "x5c", Value::array({encode_base64(signer.leaf.der), encode_base64(signer.root.der)}));
  if (tsa != nullptr) {
    unprotected = unprotected.with(kTestStampHeader, encode_base64(stamp(signature)));
  }
  return to_json(Value::map({{"protected", head},
                             {"header", unprotected},
                             {"payload", encode_base64url(payload)},
                             {"signature", encode_base64url(signature)}}));
}

}  // namespace keelson::policy::sigstore
