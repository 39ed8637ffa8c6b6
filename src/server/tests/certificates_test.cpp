#include "keelson/server/certificates.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <deque>
#include <set>

#include "keelson/testing/folder.h"

#include "src/server/renewal.h"
#include "src/server/x509.h"

namespace keelson {
namespace {

constexpr Duration kDay = 24h;
constexpr Timestamp kFirstDay(kDay * 20'000);

StoredCertificates renewed_on(int day, const StoredCertificates& stored,
                              std::vector<std::string> hosts = {"Hook.example", "0::1"}) {
  return renew_certificates(stored, {.hosts = std::move(hosts)}, kFirstDay + kDay * day).value();
}

// An authority is made together with its only certificate.
bool trusts(const StoredCertificates& caller, const StoredCertificates& server) {
  const x509::CertificateInfo served = x509::inspect(server.serving.certificate).at(0);
  return std::ranges::count(x509::inspect(caller.authorities), served.not_before,
                            &x509::CertificateInfo::not_before) == 1;
}

TEST(Renewal, LeavesWeeksForCallersAndReplicasToCatchUp) {
  std::deque<StoredCertificates> days{renewed_on(0, {})};
  std::set<std::string> served;
  for (int day = 5; day < 1000; day += 5) {
    days.push_back(renewed_on(day, days.back()));
    if (days.size() > 6) days.pop_front();
    ASSERT_EQ(renewed_on(day, days.back()), days.back());
    ASSERT_TRUE(trusts(days.front(), days.back()) && trusts(days.back(), days.front())) << day;
    ASSERT_LE(x509::inspect(days.back().authorities).size(), 2U);
    served.insert(days.back().serving.certificate);
  }
  EXPECT_EQ(served.size(), 4U);
}

TEST(Renewal, ReplacesAtOnceWhatCannotBeServed) {
  const StoredCertificates first = renewed_on(0, {});
  StoredCertificates damaged = first;
  damaged.serving.key = "lost";
  for (const StoredCertificates& mended : {renewed_on(1, damaged), renewed_on(400, first)}) {
    EXPECT_NE(mended.serving.certificate, first.serving.certificate);
    EXPECT_TRUE(x509::inspect_pair(mended.serving.certificate, mended.serving.key));
    EXPECT_TRUE(trusts(mended, mended));
  }
}

TEST(Renewal, SatisfiesReplicasWithDifferentNames) {
  const StoredCertificates first = renewed_on(0, {});
  const StoredCertificates both = renewed_on(1, first, {"other.example"});
  EXPECT_EQ(x509::inspect(both.serving.certificate).at(0).hosts,
            (std::vector<std::string>{"::1", "hook.example", "other.example"}));
  EXPECT_EQ(renewed_on(2, both), both);
  EXPECT_TRUE(trusts(both, first));
}

TEST(Certificates, AreMadeOnlyForRealHosts) {
  EXPECT_FALSE(make_certificate({}, 1h));
  EXPECT_FALSE(make_certificate({"a.example,DNS:b.example"}, 1h));
}

TEST(Certificates, AreReadAsPeopleSaveThem) {
  const testing::TemporaryFolder folder;
  const ServingCertificate made = make_certificate({"localhost"}, 1h).value();
  std::string all = "\xEF\xBB\xBF";
  for (const char each : made.certificate + made.key) {
    all += each == '\n' ? "\r\n" : std::string(1, each);
  }
  const std::string file = folder.write("all.pem", all);
  const auto read = read_certificate({file, file, file});
  ASSERT_TRUE(read) << read.error().message();
  EXPECT_EQ(read->not_after, made.not_after);
  EXPECT_EQ(read->authorities, made.certificate);

  const auto mismatched =
      read_certificate({file, folder.write("key.pem", make_certificate({"a"}, 1h).value().key)});
  ASSERT_FALSE(mismatched);
  EXPECT_TRUE(mismatched.error().message().ends_with("does not belong to the certificate"));
}

}  // namespace
}  // namespace keelson
