#include "keelson/server/audit.h"

#include <gtest/gtest.h>

#include <filesystem>

#include "keelson/async/loop.h"
#include "keelson/base/file.h"
#include "keelson/base/metrics.h"
#include "keelson/http/server.h"
#include "keelson/testing/folder.h"
#include "keelson/testing/http.h"
#include "keelson/testing/process.h"
#include "keelson/testing/wait.h"
#include "keelson/value/json.h"
#include "keelson/value/yaml.h"

namespace keelson::audit {
namespace {

constexpr std::string_view kPolicyHead = "apiVersion: audit.k8s.io/v1\nkind: Policy\n";

Record record_of(std::size_t body_bytes) {
  return Draft(Value::map({{"requestObject", std::string(body_bytes, 'x')}})).seal();
}

double all_dropped_records() {
  return testing::metric_sum(metrics::render(), "keelson_audit_events_total",
                             {R"(result="dropped")"});
}

class AuditTest : public ::testing::Test {
 protected:
  std::unique_ptr<Backends> start(Options options) {
    options.policy_file =
        folder_.write("policy", std::string(kPolicyHead) + "rules: [{level: Metadata}]");
    return loop_.run(Backends::start(std::move(options))).value();
  }

  // A kubeconfig for a webhook that keeps what it is sent, and fails as often as it is told to.
  std::string listen() {
    const http::Listener listener = http::Listener::bind("127.0.0.1:0").value();
    server_ = http::Server::start(listener, {}, [this](http::Incoming request) {
                return collect(std::move(request));
              }).value();
    return folder_.write("webhook", fmt::format(R"(
clusters: [{{name: a, cluster: {{server: "http://127.0.0.1:{}/events"}}}}]
contexts: [{{name: a, context: {{cluster: a}}}}]
current-context: a)",
                                                listener.port()));
  }

  Task<http::Response> collect(http::Incoming request) {
    const std::string body = (co_await request.body.read_all(1U << 20U)).value();
    if (request.target != "/events" || failures_left_-- > 0)
      co_return http::Response{.status = 503};
    batches_.push_back(parse_json(body).value()["items"].size());
    co_return http::Response{};
  }

  double dropped() const { return all_dropped_records() - dropped_before_; }

  double dropped_before_ = all_dropped_records();
  testing::TemporaryFolder folder_;
  Loop loop_;
  std::vector<std::size_t> batches_;
  int failures_left_ = 0;
  std::unique_ptr<http::Server> server_;
};

TEST(AuditPolicy, NamesWhatIsWrong) {
  for (const auto& [rules, cause] : std::vector<std::pair<std::string, std::string>>{
           {"[]", "no rules"},
           {"[{level: Everything}]", "rules[0]: level"},
           {"[{level: None}, {level: None, user: [a]}]", R"(rules[1]: unknown field "user")"},
           {"[{level: None, verbs: get}]", "verbs must be a list"},
           {"[{level: None, omitStages: [Late]}]", "unknown stage"},
           {"[{level: None, nonResourceURLs: [/a*b]}]", "only at its end"},
           {"[{level: None, nonResourceURLs: [/a], namespaces: [b]}]", "cannot have both"}}) {
    const Result<Policy> policy =
        Policy::parse(parse_yaml(fmt::format("{}rules: {}", kPolicyHead, rules)).value());
    ASSERT_FALSE(policy) << rules;
    EXPECT_TRUE(policy.error().message().contains(cause)) << policy.error().message();
  }
}

TEST_F(AuditTest, RotatesCompressesAndRemovesOnlyItsOwnFiles) {
  const std::string foreign = folder_.write("logs/audit-old.log", "kept");
  const std::string ancient = folder_.write("logs/audit-2001-02-03T04-05-06.000.log", "gone");
  const auto backends = start({.log_path = folder_.path("logs/audit.log"),
                               .log_max_megabytes = 1,
                               .log_max_backups = 2,
                               .log_compress = true});
  for (int i = 0; i < 5; ++i) ASSERT_TRUE(loop_.run(backends->sink().write(record_of(600'000))));
  std::vector<std::string> packed;
  ASSERT_TRUE(testing::eventually([&] {
    std::size_t files = 0;
    packed.clear();
    for (const auto& entry : std::filesystem::directory_iterator(folder_.path("logs"))) {
      ++files;
      if (entry.path().extension() == ".gz") packed.push_back(entry.path());
    }
    return files == 4 && packed.size() == 2;
  }));
  EXPECT_EQ(read_file(foreign).value(), "kept");
  EXPECT_FALSE(read_file(ancient));
  const std::string unpacked = testing::run({.command = {"gzip", "-dc", packed[0]}}).value().output;
  EXPECT_EQ(parse_json(unpacked).value()["requestObject"].as_string().size(), 600'000U);
}

TEST_F(AuditTest, TruncatesALargeEvent) {
  const std::string path = folder_.path("audit.log");
  const auto backends = start({.log_path = path, .log = {.mode = "batch", .truncate = true}});
  backends->sink().post(record_of(200'000));
  loop_.run(backends->flush());
  const Value event = parse_json(read_file(path).value()).value();
  EXPECT_FALSE(event.contains("requestObject"));
  EXPECT_EQ(event["annotations"]["audit.k8s.io/truncated"], "true");
}

TEST_F(AuditTest, AWebhookGetsBatchesThroughFailures) {
  failures_left_ = 2;
  const auto backends = start({.webhook_config_file = listen(),
                               .webhook_initial_backoff = 1ms,
                               .webhook = {.mode = "batch", .max_batch_size = 4}});
  for (int i = 0; i < 10; ++i) backends->sink().post(record_of(1));
  loop_.run(backends->flush());
  EXPECT_EQ(batches_, (std::vector<std::size_t>{4, 4, 2}));
}

TEST_F(AuditTest, ASlowWebhookLosesWhatIsPastItsBufferAndCountsIt) {
  const auto backends =
      start({.webhook_config_file = listen(),
             .webhook = {.mode = "batch", .buffer_size = 8, .max_batch_size = 1}});
  // The webhook is served by this loop, which is not running.
  for (int i = 0; i < 100; ++i) backends->sink().post(record_of(1));
  loop_.run(backends->flush());
  EXPECT_LE(batches_.size(), 9U);
  EXPECT_EQ(dropped(), static_cast<double>(100 - batches_.size()));
}

// In these two, one batch may also be on its way.
TEST_F(AuditTest, TenThousandRecordsMayWait) {
  const auto backends = start({.webhook_config_file = listen()});
  const Record record = record_of(1);
  for (int i = 0; i < 10'000; ++i) backends->sink().post(record);
  EXPECT_EQ(dropped(), 0);
  for (int i = 0; i < 100'000; ++i) backends->sink().post(record);
  EXPECT_GE(dropped(), 100'000 - 410);
}

TEST_F(AuditTest, SixtyFourMiBMayWait) {
  const auto backends = start({.webhook_config_file = listen()});
  const Record record = record_of((1U << 20U) - 1000);
  for (int i = 0; i < 64; ++i) backends->sink().post(record);
  EXPECT_EQ(dropped(), 0);
  for (int i = 0; i < 1000; ++i) backends->sink().post(record);
  EXPECT_GE(dropped(), 1000 - 10);
}

TEST_F(AuditTest, AWebhookIsTriedFiveTimes) {
  const auto backends = start({.webhook_config_file = listen(), .webhook_initial_backoff = 1ms});
  for (const int failures : {4, 100}) {
    failures_left_ = failures;
    backends->sink().post(record_of(1));
    loop_.run(backends->flush());
    EXPECT_EQ(failures_left_, failures - 5);
    EXPECT_EQ(batches_.size(), 1U);
  }
}

}  // namespace
}  // namespace keelson::audit
