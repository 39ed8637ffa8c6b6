#include "keelson/async/scope.h"
#include "keelson/base/backoff.h"
#include "keelson/client/client.h"

#include "src/server/audit/destination.h"

namespace keelson::audit {
namespace {

// The webhook that receives EventLists.
class Collector final : public Destination {
 public:
  Collector(Client client, std::string target, const Options& options)
      : client_(std::move(client)),
        target_(std::move(target)),
        first_backoff_(options.webhook_initial_backoff),
        // A request that waits for its record cannot wait for retries too.
        tries_(options.webhook.mode == "batch" ? 5 : 1) {}

  Task<Result<>> write(const std::vector<std::string_view>* events) override {
    std::string list =
        R"({"kind":"EventList","apiVersion":"audit.k8s.io/v1","metadata":{},"items":[)";
    for (const std::string_view event : *events) list.append(event).append(",");
    list.back() = ']';
    list += '}';
    Backoff backoff({.first = first_backoff_, .longest = 2min, .jitter = 0.2});
    for (int tried = 1;; ++tried) {
      const Result<> sent = co_await with_timeout(30s, post(list));
      const int code = sent ? 200 : sent.error().code();
      if ((code != 0 && code != 429 && code < 500) || tried == tries_) co_return sent;
      co_await sleep_for(backoff.next());
    }
  }

 private:
  Task<Result<>> post(std::string list) const {
    http::Request request{.method = "POST",
                          .target = target_,
                          .headers = {{"content-type", "application/json"}},
                          .body = std::move(list)};
    KEELSON_CO_TRY(http::Response reply, co_await client_.send(std::move(request)));
    // Reading the body lets the connection be reused. It is not logged, since it may quote the
    // events.
    [[maybe_unused]] const auto unread = co_await reply.body.read_all(1U << 16U);
    if (reply.status >= 200 && reply.status < 300) co_return {};
    co_return Error(fmt::format("the audit webhook answered {}", reply.status), {}, reply.status);
  }

  Client client_;
  std::string target_;
  Duration first_backoff_;
  int tries_;
};

}  // namespace

Result<std::unique_ptr<Destination>> open_webhook(const Options& options) {
  KEELSON_TRY(ClusterConfig config, ClusterConfig::load(options.webhook_config_file));
  // The URL is posted to as it stands, with nothing added to its path.
  std::string& url = config.connection.url;
  const std::size_t path = std::min(url.find('/', url.find("//") + 2), url.size());
  std::string target = path < url.size() ? url.substr(path) : "/";
  url.resize(path);
  KEELSON_TRY(Client client, Client::make(std::move(config)));
  return std::make_unique<Collector>(std::move(client), std::move(target), options);
}

}  // namespace keelson::audit
