#include "tests/simulation/identity.h"

#include <gtest/gtest.h>

#include "keelson/value/json.h"

#include "src/server/tests/pki.h"
#include "tests/simulation/identity_model.h"
#include "tests/simulation/tests/planted.h"
#include "tests/simulation/tests/runtime_fixture.h"
#include "tests/simulation/tests/seeds.h"

namespace keelson::simulation::identity {
namespace {

// The program reads one thing where the server said another.
RunOptions misreading(std::string_view said, std::string_view read) {
  const auto rewrite = [from = to_json(said), to = to_json(read)](std::string text) {
    for (std::size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + 1))
      text.replace(at, from.size(), to);
    return text;
  };
  return tapped(make_identity, {.in_reply = rewrite});
}

void review_as_bootstrapper(http::Request& request) {
  if (!request.target.contains("subjectaccessreviews")) return;
  request.body =
      to_json(parse_json(request.body)->with({"spec", "groups"}, Value::array({"nodeclient"})));
}

void copy_extensions(http::Request& request) {
  if (request.method != "PUT") return;
  const Value csr = parse_json(request.body).value();
  if (!csr["status"].contains("certificate")) return;
  const auto certificate = pki::read_x509(*decode_base64(csr["status"]["certificate"].as_string()));
  const auto asked = pki::from_pem<X509_REQ, X509_REQ_free>(
      *decode_base64(csr["spec"]["request"].as_string()), PEM_read_bio_X509_REQ);
  X509_EXTENSIONS* extensions = X509_REQ_get_extensions(asked.get());
  for (int at = 0; at < sk_X509_EXTENSION_num(extensions); ++at)
    X509_add_ext(certificate.get(), sk_X509_EXTENSION_value(extensions, at), -1);
  sk_X509_EXTENSION_pop_free(extensions, X509_EXTENSION_free);
  X509_sign(certificate.get(), pki::read_key(credentials().authority_key).get(), nullptr);
  const std::string pem =
      pki::text_of([&](BIO* out) { return PEM_write_bio_X509(out, certificate.get()); });
  request.body = to_json(csr.with({"status", "certificate"}, encode_base64(pem)));
}

Plan trust_the_cache(const Plan& plan, const Key& /*key*/, View& /*view*/) {
  const bool deletes = !plan.writes().empty() && plan.writes()[0].verb == Write::Verb::remove;
  return deletes ? Plan().remove(plan.writes()[0].object) : plan;
}

Plan report_each_write(const Plan& plan, const Key& /*key*/, View& /*view*/) {
  Plan reported = plan;
  for (const Write& write : plan.writes())
    reported.warn(write.object, "Wrote", to_json(write.patch));
  return reported;
}

std::vector<Planted> planted_identity_bugs() {
  return {
      {"ExtensionsCopied", tapped(make_identity, {copy_extensions}), kCopiedExtension},
      {"DenialTakenForApproval", misreading("Denied", "Approved"), kSignedUnapproved},
      {"RulesOfAnotherSigner", misreading(kServingSigner, kLegacySigner), kSignedAgainstRules},
      {"WrongUserReviewed", tapped(make_identity, {review_as_bootstrapper}), kWrongApproval},
      {"OtherSignerApproved", misreading(kClientSigner, kKubeletSigner), kWrongApproval},
      {"TokenDeletedByTheCache", altered(make_identity, trust_the_cache), kLostToken},
      {"TokenInAnEvent", altered(make_identity, report_each_write), kLeak},
  };
}

std::string debug_log_of(RunOptions options) {
  log::configure(log::Level::debug, log::Format::plain);
  ::testing::internal::CaptureStderr();
  for (options.seed = 0; options.seed < 20; ++options.seed) simulate(options);
  log::configure(log::Level::error, log::Format::plain);
  return ::testing::internal::GetCapturedStderr();
}

TEST(IdentitySimulation, NoKeyOrTokenReachesTheLog) {
  const std::string logged = debug_log_of({.scenario = make_identity});
  EXPECT_TRUE(logged.contains("controller=serviceaccount-token"));
  EXPECT_TRUE(logged.contains("controller=csrsigning"));
  EXPECT_TRUE(logged.contains("controller=bootstrapsigner"));
  EXPECT_FALSE(reveals_a_secret(logged));

  const auto log_the_key = [](Controller& controller) {
    log::debug("started", {{"controller", controller.name}, {"key", credentials().authority_key}});
  };
  EXPECT_TRUE(reveals_a_secret(debug_log_of({.scenario = make_identity, .tamper = log_the_key})));
}

using WholeSecrets = SimulatedRuntime;

TEST_F(WholeSecrets, AreFetchedAgainOnlyIfTheyAreTokens) {
  create(named(resources::secrets(), "plain"));
  create(named(resources::secrets(), "token").with({"type"}, kTokenType));
  const auto read_often = [](const Object& secret, View& view) -> Result<Plan> {
    KEELSON_CHECK(view.whole(secret));
    return Plan().requeue_after(1min);
  };
  start(resources::secrets(), ObjectReconciler(read_often),
        {{.query = {.resource = resources::secrets()}, .fields = {"metadata.name"}}});
  pass(1min);
  EXPECT_EQ(count("GET", "/secrets/plain"), 1U);
  EXPECT_EQ(count("GET", "/secrets/token"), 2U);
}

INSTANTIATE_TEST_SUITE_P(Identity, Simulation,
                         ::testing::Values(Program{"identity", make_identity}),
                         ::testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Identity, PlantedBug, ::testing::ValuesIn(planted_identity_bugs()),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace keelson::simulation::identity
