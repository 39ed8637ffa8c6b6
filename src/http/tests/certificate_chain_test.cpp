#include <fmt/format.h>
#include <gtest/gtest.h>

#include "src/http/tests/chains.h"

// Each verdict is that of Certificate.Verify in Go 1.26.
namespace keelson::http::chains {
namespace {

enum Accepted : std::uint8_t { never, as_server, as_client, always };

class CertificateChain : public ::testing::Test {
 public:
  void expect(Accepted accepted, std::string_view what, const Chain& chain) {
    EXPECT_EQ(issuer.is_accepted(chain, PeerRole::server),
              accepted == as_server || accepted == always)
        << "as a server: " << what;
    EXPECT_EQ(issuer.is_accepted(chain, PeerRole::client),
              accepted == as_client || accepted == always)
        << "as a client: " << what;
  }
  // Changes each certificate of a path of three in turn.
  template <class... Change>
  void expect_at_each_level(std::array<Accepted, 3> accepted, const std::string& what,
                            Change... change) {
    expect(accepted[0], what + " in the leaf", {{end.with(change...), middle}, {top}});
    expect(accepted[1], what + " in the intermediate", {{end, middle.with(change...)}, {top}});
    expect(accepted[2], what + " in the root", {{end, middle}, {top.with(change...)}});
  }
  void expect_extension(std::array<Accepted, 3> accepted, const std::string& extension) {
    expect_at_each_level(accepted, extension, extension);
  }

  Issuer issuer;
  Draft top = root("kubernetes", "top");
  Draft middle = intermediate("middle", "middle", top);
  Draft end = leaf(middle);
};

TEST_F(CertificateChain, TriesEveryAuthorityOfOneName) {
  const auto id = [](const char* bytes) { return std::string("subjectKeyIdentifier=") + bytes; };
  const Draft other = root("kubernetes", "other");
  const Draft expired = top.with(&Draft::last_day, -1);
  for (const Draft& peer : {leaf(top), leaf(top).with("authorityKeyIdentifier=DER:3003800101")}) {
    for (const Draft& wrong : {other, other.with(id("01")), other.with(id("02")), expired,
                               top.with("extendedKeyUsage=codeSigning")}) {
      expect(never, "the wrong one alone", {{peer}, {wrong}});
      for (const Draft& right : {top, top.with(id("01")), top.with(id("03"))}) {
        expect(always, "the right one first", {{peer}, {right, wrong}});
        expect(always, "the right one last", {{peer}, {wrong, right}});
      }
    }
  }
  expect(never, "the signer expired, and its namesake did not", {{leaf(top)}, {other, expired}});
}

TEST_F(CertificateChain, FindsAPathOfAnyShape) {
  const Draft namesake = leaf(top).with(&Draft::subject, "kubernetes");
  const Draft self_signed = leaf({.subject = "peer", .key = "peer"});
  const Draft old = root("old", "old");
  const Draft crossed = intermediate("kubernetes", "top", old);
  const Draft rolled = intermediate("kubernetes", "next", top);
  expect(always, "a leaf with its authority's name", {{namesake}, {top}});
  expect(never, "a forgery of that", {{namesake.with(&Draft::issuer_key, "peer")}, {top}});
  expect(always, "a trusted leaf", {{end}, {end}});
  expect(never, "a trusted leaf that expired",
         {{end.with(&Draft::last_day, -1)}, {end.with(&Draft::last_day, -1)}});
  expect(always, "a trusted leaf that signed itself", {{self_signed}, {self_signed}});
  expect(never, "another that signed itself",
         {{self_signed.with(&Draft::serial, 2)}, {self_signed}});
  expect(always, "a trusted intermediate", {{end}, {middle}});
  expect(always, "a trusted intermediate, also sent", {{end, middle, top}, {middle}});
  expect(never, "a missing intermediate", {{end}, {top}});
  expect(never, "a root that is only sent", {{end, middle, top}, {old}});
  expect(always, "intermediates out of order", {{end, old, crossed, middle}, {old}});
  expect(always, "a cross-signed root", {{end, middle, top, crossed}, {old}});
  expect(always, "an expired cross-signature",
         {{end, middle, crossed.with(&Draft::last_day, -1)}, {old, top}});
  expect(always, "a dead end first", {{end, intermediate("middle", "middle", old), middle}, {top}});
  expect(always, "an expired intermediate first",
         {{end, middle.with(&Draft::last_day, -1), middle}, {top}});
  expect(always, "a new key under the old name", {{leaf(rolled), rolled}, {top}});
  expect(never, "a loop", {{leaf(top), crossed, intermediate("old", "old", top)}, {middle}});
  expect(never, "an issuer in other letters",
         {{leaf(top).with(&Draft::issuer, "Kubernetes")}, {top}});
  expect(never, "a new key past the path length",
         {{leaf(rolled), rolled}, {top.with("basicConstraints=CA:TRUE,pathlen:0")}});
}

TEST_F(CertificateChain, GivesUpOnAMazeOfIntermediates) {
  Chain maze{{end}, {top}};
  for (int from = 0; from < 12; ++from) {
    for (int to = 0; to < 12; ++to) {
      maze.presented.push_back(intermediate("middle", from == 0 ? "middle" : std::to_string(from),
                                            {.subject = "middle", .key = std::to_string(to)}));
    }
  }
  expect(never, "millions of paths", maze);
}

TEST_F(CertificateChain, ChecksEveryCertificateOfThePath) {
  expect_at_each_level({never, never, never}, "expiry", &Draft::last_day, -1);
  expect_at_each_level({never, never, never}, "a later start", &Draft::first_day, 1);
  expect_at_each_level({never, never, never}, "a negative serial", &Draft::serial, -1);
  expect_at_each_level({never, never, always}, "a wrong signature", &Draft::issuer_key, "other");
  expect_at_each_level({never, never, always}, "SHA-1", &Draft::digest, "SHA1");
  expect_at_each_level({never, never, always}, "SHA-224", &Draft::digest, "SHA224");
  expect_at_each_level({always, always, always}, "SHA-512", &Draft::digest, "SHA512");
  expect_at_each_level({as_client, never, always}, "version 1", &Draft::version, 1);
  expect_extension({always, never, never}, "basicConstraints");
  expect_extension({always, never, never}, "basicConstraints=CA:FALSE");
  expect_extension({always, always, never}, "basicConstraints=CA:TRUE,pathlen:0");
  expect_extension({always, always, always}, "basicConstraints=CA:TRUE,pathlen:1");
  expect_extension({always, always, always}, "keyUsage");
  expect_extension({always, never, never}, "keyUsage=digitalSignature");
  expect_extension({always, always, always}, "keyUsage=keyCertSign");
  expect_extension({as_server, as_server, as_server}, "extendedKeyUsage=serverAuth");
  expect_extension({as_client, as_client, as_client}, "extendedKeyUsage=clientAuth");
  expect_extension({always, always, always}, "extendedKeyUsage=anyExtendedKeyUsage");
  expect_extension({never, never, never}, "extendedKeyUsage=msSGC");
  expect_extension({always, always, always}, "nsCertType=email");
  expect_extension({never, never, never}, "nsCertType=critical,server,client,sslCA");
  expect_extension({always, always, always}, "1.2.3.4=DER:0500");
  expect_extension({never, never, never}, "1.2.3.4=critical,DER:0500");
  expect_extension({never, never, never}, "subjectKeyIdentifier=critical,01");
  expect_extension({never, never, never}, "subjectAltName=critical,RID:1.2.3");
  expect_extension({never, never, always}, "policyConstraints=requireExplicitPolicy:0");
  const std::string policy = "certificatePolicies=1.2.3";
  expect(always, "a required policy",
         {{end.with(policy), middle.with(policy).with("policyConstraints=requireExplicitPolicy:0")},
          {top}});
}

TEST_F(CertificateChain, KnowsTheKeysThatGoDoes) {
  for (const auto& [key, accepted] :
       {std::pair("rsa2048", always), std::pair("ed25519", always), std::pair("secp384r1", always),
        std::pair("rsa512", never), std::pair("ed448", never), std::pair("secp256k1", never)}) {
    expect(accepted, key, {{leaf(root("ca", key))}, {root("ca", key)}});
  }
  // A server's key must also meet the machine's security level.
  EXPECT_TRUE(
      issuer.is_accepted({{end.with(&Draft::key, "rsa1024"), middle}, {top}}, PeerRole::client));
}

TEST_F(CertificateChain, KeepsToNameConstraints) {
  for (const auto& [accepted, constraint, names] :
       std::vector<std::tuple<Accepted, std::string, std::string>>{
           {always, "permitted;DNS:example.com", "DNS:api.example.com"},
           {never, "permitted;DNS:example.com", "DNS:api.example.com,DNS:example.org"},
           {never, "excluded;DNS:.example.com", "DNS:api.example.com"},
           {never, "excluded;DNS:example.org", "DNS:api.example.com,DNS:example.org."},
           {never, "excluded;DNS:db.example.com", "DNS:*.example.com"},
           {always, "excluded;DNS:a.db.example.com", "DNS:*.example.com"},
           {always, "permitted;IP:127.0.0.0/255.0.0.0", "DNS:api.example.com,IP:127.0.0.1"},
           {never, "permitted;IP:10.0.0.0/255.0.0.0", "DNS:api.example.com,IP:127.0.0.1"},
           {as_client, "permitted;URI:example.com", "URI:spiffe://a.example.com/b"},
           {never, "excluded;URI:example.com", "URI:spiffe://a.example.com/b"},
           {never, "excluded;URI:example.com", "URI:spiffe://user@example.com/b"},
           {never, "excluded;URI:example.com", "URI:spiffe://example.com/a:b"},
           {never, "excluded;URI:example.com", "URI:spiffe://example.com?a"},
           {never, "excluded;URI:example.com", "URI:spiffe://10.0.0.1/a"},
           {as_client, "permitted;URI:example.com", "URI:spiffe://example.com:80/a"},
           {never, "excluded;email:example.com", "email:a@example.com."},
           {never, "excluded;email:example.com", "email:a@b.example.com"},
           {never, "permitted;RID:1.2.3", "DNS:api.example.com"}}) {
    const Draft peer = end.with("subjectAltName=" + names);
    const std::string extension = "nameConstraints=critical," + constraint;
    expect(accepted, constraint, {{peer, middle.with(extension)}, {top}});
    expect(accepted, constraint, {{peer, middle}, {top.with(extension)}});
  }
  const Draft narrow = top.with("nameConstraints=permitted;DNS:example.com");
  expect(never, "an intermediate's name",
         {{end, middle.with("subjectAltName=DNS:example.org")}, {narrow}});
  expect(as_client, "a common name is no host",
         {{end.with("subjectAltName").with(&Draft::subject, "ann.example.org"), middle}, {narrow}});
}

TEST_F(CertificateChain, MatchesTheHostAgainstAlternativeNamesOnly) {
  for (const auto& [accepted, host, name] :
       std::vector<std::tuple<Accepted, std::string, std::string>>{
           {always, "API.example.com.", "DNS:api.EXAMPLE.com"},
           {always, "a_b.example.com", "DNS:*.example.com"},
           {always, "api.svc", "DNS:*.svc"},
           {as_client, "a.b.example.com", "DNS:*.example.com"},
           {as_client, "example.com", "DNS:*.example.com"},
           {as_client, "api.example.com", "DNS:a*.example.com"},
           {as_client, "api.example.com", "URI:api.example.com"},
           {as_client, "api", "DNS:*"},
           {always, "127.0.0.1", "IP:127.0.0.1"},
           {always, "::1", "IP:::1"},
           {as_client, "127.0.0.2", "IP:127.0.0.1"},
           {as_client, "127.0.0.1", "DNS:127.0.0.1"}}) {
    const Draft peer = leaf(top).with(&Draft::subject, host).with("subjectAltName=" + name);
    expect(accepted, fmt::format("{} for {}", name, host), {{peer}, {top}, host});
  }
  expect(as_client, "only a common name",
         {{leaf(top).with(&Draft::subject, "api.example.com").with("subjectAltName")}, {top}});
}

}  // namespace
}  // namespace keelson::http::chains
