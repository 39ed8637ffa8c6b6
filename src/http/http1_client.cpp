#include "src/http/http1_client.h"

#include "src/http/incoming_body.h"

namespace keelson::http {
namespace {

constexpr std::size_t kMostIdle = 64;
// Below the 60 s after which common load balancers close an idle connection.
constexpr Duration kLongestIdle = 55s;
constexpr int kMostInterimResponses = 8;

class Http1Source final : public Body::Source {
 public:
  Http1Source(Http1Pool::Lease connection, std::weak_ptr<Http1Pool> pool)
      : connection_(std::move(connection)), pool_(std::move(pool)) {
    return_if_done();
  }

  Task<Result<std::string_view>> read() override {
    bytes_.clear();
    if (connection_) {
      const Result<> outcome = co_await connection_->reader.read_body(&bytes_);
      if (!outcome) co_return cut_short(outcome.error());
      return_if_done();
    }
    co_return std::string_view(bytes_);
  }

 private:
  void return_if_done() {
    Http1Reader& reader = connection_->reader;
    if (!reader.parser().done()) return;
    const auto pool = pool_.lock();
    if (pool && reader.parser().keeps_alive() && reader.input().empty())
      pool->put_back(connection_);
    connection_.reset();
  }

  Http1Pool::Lease connection_;
  std::weak_ptr<Http1Pool> pool_;
  std::string bytes_;
};

class Http1Tunnel final : public Tunnel {
 public:
  explicit Http1Tunnel(Http1Pool::Lease connection) : connection_(std::move(connection)) {}

  Task<Result<std::string_view>> read() override {
    bytes_ = std::exchange(connection_->reader.input(), {});
    if (bytes_.empty()) {
      const Result<> outcome = co_await connection_->channel->read_into(&bytes_);
      if (!outcome && outcome.error().reason() != "Closed") co_return outcome.error();
    }
    co_return std::string_view(bytes_);
  }

  Task<Result<>> write(std::string_view bytes) override {
    KEELSON_CO_CHECK(co_await connection_->channel->write_paced(bytes));
    co_return co_await connection_->channel->flushed();
  }

 private:
  Http1Pool::Lease connection_;
  std::string bytes_;
};

std::string request_head(const Request& request, std::string_view authority) {
  std::string text =
      fmt::format("{} {} HTTP/1.1\r\nhost: {}\r\n", request.method, request.target, authority);
  append_fields(text, request.headers);
  if (const auto length = length_to_declare(request)) {
    append_field(text, "content-length", std::to_string(*length));
  }
  if (request.headers.contains("upgrade")) append_field(text, "connection", "Upgrade");
  for (const std::string_view protocol : request.headers.all("upgrade")) {
    append_field(text, "upgrade", protocol);
  }
  return text + "\r\n";
}

Task<Result<Head>> read_final_head(Http1Reader* reader, Http1Parser::Expect expect) {
  if (const Result<> begun = co_await reader->read_ahead(); !begun) {
    co_return Error(begun.error().message(), "Unanswered");
  }
  for (int interim = 0; interim <= kMostInterimResponses; ++interim) {
    Result<Head> head = co_await reader->read_head(expect, kMaxResponseHeadBytes);
    if (!head) co_return Error(head.error().message());
    if (head->status >= 200 || head->status == 101) co_return head;
  }
  co_return fail("the server sent too many interim responses");
}

}  // namespace

Http1Pool::Lease Http1Pool::adopt(std::unique_ptr<Channel> channel) {
  // Expired entries are removed only when the vector would grow, which keeps the amortized cost of
  // a connection constant.
  if (all_.size() == all_.capacity()) {
    std::erase_if(all_, [](const auto& connection) { return connection.expired(); });
    all_.reserve(2 * all_.size());
  }
  auto connection = std::make_shared<Connection>(std::move(channel));
  all_.push_back(connection);
  return connection;
}

Http1Pool::Lease Http1Pool::take_idle() {
  const Instant oldest = now() - kLongestIdle;
  std::erase_if(idle_, [&](const Lease& connection) { return connection->idle_since < oldest; });
  while (!idle_.empty()) {
    Lease connection = std::move(idle_.back());
    idle_.pop_back();
    if (connection->channel->is_quiet()) return connection;
  }
  return nullptr;
}

void Http1Pool::put_back(Lease connection) {
  connection->idle_since = now();
  release(connection->reader.input());
  if (idle_.size() < kMostIdle) idle_.push_back(std::move(connection));
}

void Http1Pool::close_all(const Error& reason) {
  idle_.clear();
  for (const auto& entry : std::exchange(all_, {})) {
    if (const Lease connection = entry.lock()) connection->channel->abort(reason);
  }
}

Task<Result<Response>> Http1Pool::exchange(Lease connection, const Request* request,
                                           std::string_view authority) {
  const auto expect = request->method == "HEAD" ? Http1Parser::Expect::response_without_body
                                                : Http1Parser::Expect::response;
  connection->channel->write(request_head(*request, authority));
  // A server may answer, and close, without taking the whole body.
  const bool sent = (co_await connection->channel->write_paced(request->body)).has_value();
  KEELSON_CO_TRY(Head head, co_await read_final_head(&connection->reader, expect));
  Response answer{.status = head.status, .headers = std::move(head.headers)};
  if (head.status != 101) {
    // A connection is not reused after a refused upgrade, since the server may already have joined
    // it to a backend's connection.
    const bool may_keep = sent && !request->headers.contains("upgrade");
    std::weak_ptr<Http1Pool> home = may_keep ? weak_from_this() : std::weak_ptr<Http1Pool>();
    answer.body =
        Body(std::make_unique<Http1Source>(std::move(connection), std::move(home)), head.length);
  } else if (request->headers.contains("upgrade")) {
    answer.tunnel = std::make_unique<Http1Tunnel>(std::move(connection));
  } else {
    co_return fail("the server switched protocols unasked");
  }
  co_return answer;
}

}  // namespace keelson::http
