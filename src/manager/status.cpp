#include "src/manager/status.h"

#include "keelson/base/log.h"
#include "keelson/base/metrics.h"
#include "keelson/value/json.h"

namespace keelson::manager {
namespace {

http::Response reply_with(int status, std::string_view type, std::string body) {
  return {
      .status = status, .headers = {{"content-type", std::string(type)}}, .body = std::move(body)};
}

http::Response readiness(const std::vector<std::string>& unready) {
  const Value names = Value::array(std::vector<Value>(unready.begin(), unready.end()));
  return reply_with(unready.empty() ? 200 : 503, "application/json",
                    to_json(Value::map({{"notReady", names}})) + "\n");
}

Task<http::Response> answer(http::Incoming request,
                            std::function<std::vector<std::string>()> unready) {
  const std::string path = request.target.substr(0, request.target.find('?'));
  if (path == "/healthz" || path == "/livez") co_return reply_with(200, "text/plain", "ok\n");
  if (path == "/readyz") co_return readiness(unready());
  if (path == "/metrics") co_return reply_with(200, "text/plain; version=0.0.4", metrics::render());
  co_return reply_with(404, "text/plain", "this address serves /healthz, /readyz and /metrics\n");
}

}  // namespace

Result<std::unique_ptr<http::Server>> serve_status(
    const std::string& address, std::function<std::vector<std::string>()> unready) {
  const Result<http::Listener> listener = http::Listener::bind(address);
  if (!listener) return listener.error().within("--status-addr");
  log::info(
      "serving status",
      {{"address", fmt::format("{}:{}", address.substr(0, address.rfind(':')), listener->port())}});
  return http::Server::start(*listener, {.max_connections = 512},
                             [unready = std::move(unready)](http::Incoming request) {
                               return answer(std::move(request), unready);
                             });
}

}  // namespace keelson::manager
