#include "keelson/server/admission.h"

#include <gtest/gtest.h>

#include "keelson/async/loop.h"
#include "keelson/base/text.h"
#include "keelson/value/json.h"

namespace keelson {
namespace {

constexpr std::string_view kReview =
    R"({"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview",
  "request":{"uid":"7","operation":"CREATE","object":{"data":{"a":"b"}}}})";

Task<Result<AdmissionVerdict>> review_by_path(AdmissionRequest request) {
  if (request.path == "/slow") co_await sleep_for(1h);
  if (request.path == "/broken") co_return fail("no such list");
  if (request.path == "/deny") co_return AdmissionVerdict::deny("no").with_warning("one\ntwo");
  co_return AdmissionVerdict::change(request.object().with({"data", "a"}, request.path.substr(1)));
}

class Admission : public ::testing::Test {
 protected:
  Value ask(std::string target, std::string body = std::string(kReview),
            std::string method = "POST", std::string type = "application/json; charset=utf-8") {
    http::Response response = loop_.run(handler_({.method = std::move(method),
                                                  .target = std::move(target),
                                                  .headers = {{"content-type", std::move(type)}},
                                                  .body = std::move(body)}));
    const Value answer = *parse_json(*loop_.run(response.body.read_all(1U << 20U)));
    EXPECT_EQ(response.status, answer["code"].as_integer(200));
    return answer;
  }

 private:
  Loop loop_{Loop::Time::simulated};
  http::Handler handler_ = admission_handler(review_by_path);
};

TEST_F(Admission, SendsOnlyWhatChanged) {
  EXPECT_EQ(to_json(ask("/b")["response"]), R"({"allowed":true,"uid":"7"})");
  EXPECT_EQ(*decode_base64(ask("/c").at({"response", "patch"}).as_string()),
            R"([{"op":"replace","path":"/data/a","value":"c"}])");
}

TEST_F(Admission, DeniesWithAMessageAndWarnings) {
  EXPECT_EQ(to_json(ask("/deny")["response"]),
            R"({"allowed":false,"status":{"code":400,"message":"no"},"uid":"7",)"
            R"("warnings":["one two"]})");
}

TEST_F(Admission, GivesNoVerdictOnAnErrorOrPastTheDeadline) {
  EXPECT_EQ(ask("/broken")["code"], 500);
  const Instant start = now();
  EXPECT_EQ(ask("/slow?timeout=2s")["code"], 504);
  EXPECT_EQ(now() - start, 1800ms);
}

TEST_F(Admission, NamesTheFaultOfAMalformedReview) {
  const Value review = *parse_json(kReview);
  const std::pair<std::string, std::string_view> faults[] = {
      {"", "not JSON"},
      {std::string(100'000, '['), "not JSON"},
      {to_json(review.with("apiVersion", "admission.k8s.io/v1beta1")), "admission.k8s.io/v1"},
      {to_json(review.without("request")), "request.uid"},
      {to_json(review.with({"request", "object"}, 5)), "request.object"},
  };
  for (const auto& [body, fault] : faults) {
    const Value answer = ask("/", body);
    EXPECT_EQ(answer["code"], 400);
    EXPECT_TRUE(answer["message"].as_string().contains(fault)) << answer;
  }
  EXPECT_EQ(ask("/", "", "GET")["code"], 405);
  EXPECT_EQ(ask("/", "", "POST", "text/plain")["code"], 415);
}

TEST_F(Admission, TakesAReviewOf16MiBAndNoMore) {
  std::string review(kReview);
  review.resize(16U << 20U, ' ');
  EXPECT_EQ(ask("/b", review).at({"response", "allowed"}), Value(true));
  EXPECT_EQ(ask("/b", review + " ")["code"], 413);
  review.resize(128U << 20U, ' ');
  EXPECT_EQ(ask("/b", std::move(review))["code"], 413);
}

}  // namespace
}  // namespace keelson
