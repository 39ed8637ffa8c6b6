#include "src/http/tests/server_fixture.h"

#include "keelson/base/text.h"

#include "src/http/dialer.h"

namespace keelson::http {
namespace {

struct Alive {
  explicit Alive(Tally* counted) : tally(counted) { ++tally->alive; }
  Alive(const Alive&) = delete;
  Alive& operator=(const Alive&) = delete;
  ~Alive() { --tally->alive; }

  Tally* tally;
};

Task<> pass_gate(Tally* tally) {
  while (!tally->gate_open) co_await tally->gate.wait();
}

class ScriptedSource final : public Body::Source {
 public:
  ScriptedSource(Tally* tally, std::string path) : alive_(tally), path_(std::move(path)) {}

  Task<Result<std::string_view>> read() override {
    const int turn = turns_++;
    if (path_ == "/endless") {
      block_.resize(6000, 'x');
      alive_.tally->bytes_made += block_.size();
      co_return std::string_view(block_);
    }
    if (turn == 0) co_return "first\n";
    if (path_ == "/broken") co_return Error("broken");
    if (path_ == "/short" || turn == 2) co_return "";
    co_await pass_gate(alive_.tally);
    co_return "second\n";
  }

 private:
  Alive alive_;
  std::string path_;
  std::string block_;
  int turns_ = 0;
};

class EchoTunnel final : public Tunnel {
 public:
  explicit EchoTunnel(Tally* tally) : alive_(tally) {}

  Task<Result<std::string_view>> read() override {
    while (written_.empty()) co_await changed_.wait();
    lent_ = std::exchange(written_, {});
    co_return lent_ == "bye" ? std::string_view() : std::string_view(lent_);
  }
  Task<Result<>> write(std::string_view bytes) override {
    written_ += bytes;
    changed_.notify();
    co_return {};
  }

 private:
  Alive alive_;
  std::string written_;
  std::string lent_;
  Signal changed_;
};

std::string describe_request(const Incoming& request) {
  if (request.target == "/address") return request.peer->address;
  if (request.target == "/who") {
    const auto& certificate = request.peer->certificate;
    if (!certificate) return "nobody";
    return certificate->common_name + " of " + join(certificate->organizations, ",");
  }
  std::string text = request.method + " " + request.target;
  for (const auto& [name, value] : request.headers.fields()) {
    text += fmt::format("|{}={}", name, value);
  }
  return text;
}

Task<Response> handle_request(Tally* tally, Incoming request) {
  const Alive alive(tally);
  ++tally->requests;
  const std::string& path = request.target;
  if (path == "/echo") {
    Result<std::string> body = co_await request.body.read_all(8U << 20U);
    if (body) co_return Response{.body = *std::move(body)};
    co_return Response{.status = body.error().reason() == "TooLarge" ? 413 : 400,
                       .body = body.error().message()};
  }
  if (path == "/gate") {
    co_await pass_gate(tally);
    co_return Response{.body = std::string("through")};
  }
  if (path == "/watch" || path == "/endless" || path == "/broken" || path == "/short") {
    const auto length = path == "/short" ? std::optional<std::size_t>(100) : std::nullopt;
    co_return Response{.body = Body(std::make_unique<ScriptedSource>(tally, path), length)};
  }
  if (path == "/split") co_return Response{.headers = {{"x", "a\r\nset-cookie: b"}}};
  if (path == "/empty") co_return Response{.status = 204, .body = std::string("unwanted")};
  if (path == "/tunnel") {
    co_return Response{.status = 101,
                       .headers = {{"upgrade", "echo"}},
                       .tunnel = std::make_unique<EchoTunnel>(tally)};
  }
  co_return Response{.body = describe_request(request)};
}

Task<bool> poll_until(std::function<bool()> condition) {
  const Instant deadline = now() + 60s;
  while (now() < deadline) {
    if (condition()) co_return true;
    co_await sleep_for(2ms);
  }
  co_return false;
}

}  // namespace

void ServerFixture::start(Dialect dialect, ServerOptions options) {
  dialect_ = dialect;
  if (dialect != Dialect::plain_http1 && !options.tls) options.tls = new_server_tls();
  const Listener listener = Listener::bind("127.0.0.1:0").value();
  port_ = listener.port();
  server_ =
      Server::start(listener, std::move(options), std::bind_front(handle_request, &tally_)).value();
  client_ = make_client(client_options());
}

ServerTls ServerFixture::new_server_tls(const testing::CertificateOptions& options) const {
  const testing::KeyPair pair = authority_.issue(options);
  return {pair.certificate, pair.key, authority_.certificate()};
}

ClientOptions ServerFixture::client_options(std::uint16_t through_port) const {
  return {
      .url = fmt::format("{}://127.0.0.1:{}", dialect_ == Dialect::plain_http1 ? "http" : "https",
                         through_port != 0 ? through_port : port_),
      .tls = {.authorities = authority_.certificate()}};
}

Task<Result<Response>> ServerFixture::send(Request request) {
  // An upgrade that the handler ignores is the way to HTTP/1.1 with a server that offers both.
  if (dialect_ == Dialect::secure_http1) request.headers.add("upgrade", "none");
  return client_->send(std::move(request));
}

std::string ServerFixture::ask(ClientOptions options, Request request) {
  return loop_.run(outcome_of(make_client(std::move(options))->send(std::move(request))));
}

Response ServerFixture::open(std::string target) {
  Result<Response> response = loop_.run(with_timeout(60s, send({.target = std::move(target)})));
  if (!response) fatal(response.error().message());
  return *std::move(response);
}

std::string ServerFixture::read(Body& body) {
  const Result<std::string_view> piece = loop_.run(with_timeout(60s, body.read()));
  if (!piece) return piece.error().reason() == "Timeout" ? "timeout" : "error";
  return std::string(*piece);
}

void ServerFixture::open_gate() {
  tally_.gate_open = true;
  tally_.gate.notify();
}

bool ServerFixture::eventually(const std::function<bool()>& condition) {
  return loop_.run(poll_until(condition));
}

std::unique_ptr<Channel> ServerFixture::dial(Offer offer) {
  return loop_.run(Dialer::make(client_options()).value()->dial(offer)).value();
}

std::string ServerFixture::read_to_end(Channel& channel) {
  const Instant deadline = now() + 60s;
  std::string text;
  Result<> outcome;
  while (outcome) outcome = loop_.run(channel.read_into(&text, deadline));
  EXPECT_NE(outcome.error().reason(), "Timeout");
  return text;
}

}  // namespace keelson::http
