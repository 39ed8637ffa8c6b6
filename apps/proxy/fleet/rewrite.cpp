#include "apps/proxy/fleet/rewrite.h"

#include <algorithm>

namespace keelson::proxy::fleet {
namespace {

class ReplacingSource final : public http::Body::Source {
 public:
  ReplacingSource(http::Body body, std::string from, std::string to)
      : body_(std::move(body)), from_(std::move(from)), to_(std::move(to)) {}

  Task<Result<std::string_view>> read() override {
    piece_.clear();
    while (piece_.empty() && !is_over_) {
      KEELSON_CO_TRY(const std::string_view bytes, co_await body_.read());
      is_over_ = bytes.empty();
      held_ += bytes;
      pass_on_held();
    }
    co_return std::string_view(piece_);
  }

 private:
  // Only an end that may be the start of a match is held back, so a watch's events are not delayed.
  void pass_on_held() {
    std::string_view rest = held_;
    for (std::size_t at = rest.find(from_); at != std::string_view::npos; at = rest.find(from_)) {
      piece_.append(rest.substr(0, at)).append(to_);
      rest.remove_prefix(at + from_.size());
    }
    std::size_t kept = is_over_ ? 0 : from_.size() - 1;
    while (!rest.ends_with(std::string_view(from_).substr(0, kept))) --kept;
    piece_.append(rest.substr(0, rest.size() - kept));
    held_.erase(0, held_.size() - kept);
  }

  http::Body body_;
  std::string from_;
  std::string to_;
  std::string held_;
  std::string piece_;
  bool is_over_ = false;
};

// A member behind a gateway has a path in its URL, which its redirects may begin with.
std::string_view without_server(std::string_view location, std::string_view server) {
  while (server.ends_with('/')) server.remove_suffix(1);
  const std::size_t path = server.find('/', std::string_view("https://").size());
  for (const std::string_view start : {server, server.substr(std::min(path, server.size()))}) {
    if (location.starts_with(start) && location.substr(start.size()).starts_with('/')) {
      return location.substr(start.size());
    }
  }
  return location;
}

}  // namespace

http::Body replacing(http::Body body, std::string from, std::string to) {
  if (body.length() == 0) return body;
  return http::Body(
      std::make_unique<ReplacingSource>(std::move(body), std::move(from), std::move(to)));
}

void keep_prefix(http::Response& reply, const Call& call, std::string_view server) {
  const std::string_view location = without_server(reply.headers.get("location"), server);
  if (location.starts_with('/') && !location.starts_with("//")) {
    reply.headers.set("location", call.prefix + std::string(location));
  }
  const Attributes& asked = call.attributes;
  if (asked.subresource != "proxy" || !reply.headers.get("content-type").starts_with("text/html") ||
      reply.headers.contains("content-encoding")) {
    return;
  }
  const std::string root =
      fmt::format("/api/v1{}/{}/{}/proxy", asked.ns.empty() ? "" : "/namespaces/" + asked.ns,
                  asked.resource, asked.name);
  reply.body = replacing(std::move(reply.body), "=\"" + root, "=\"" + call.prefix + root);
}

}  // namespace keelson::proxy::fleet
