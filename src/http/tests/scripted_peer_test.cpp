#include <deque>

#include "src/http/socket.h"
#include "src/http/tests/frames.h"
#include "src/http/tests/server_fixture.h"

namespace keelson::http {
namespace {

using namespace std::string_literals;  // NOLINT(google-build-using-namespace)

// A server or a proxy that follows a script, one for each connection.
class ScriptedPeer : public ServerFixture {
 protected:
  struct Step {
    // It waits until it has heard this.
    std::string hear;
    std::string say;
  };
  struct Script {
    bool secure = false;
    std::vector<Step> steps;
    // Afterwards it relays bytes to and from the fixture's server; otherwise it closes.
    bool relay = false;
  };

  ScriptedPeer() { scope_.spawn(accept()); }

  std::string url(std::string_view start) const {
    return fmt::format("{}127.0.0.1:{}", start, local_port(listener_));
  }
  std::string ask_peer(std::string_view scheme, Request request) {
    return ask({.url = url(scheme), .tls = client_options().tls}, std::move(request));
  }
  std::string ask_through(std::string_view proxy, Request request = {.target = "/who"}) {
    ClientOptions options = client_options();
    options.proxy_url = url(proxy);
    options.proxy_headers = {{"x-team", "a"}};
    return ask(options, std::move(request));
  }

  std::deque<Script> scripts_;

 private:
  static Task<> copy(Channel* from, Channel* to) {
    for (std::string bytes; co_await from->read_into(&bytes); bytes.clear()) to->write(bytes);
  }

  Task<> accept() {
    Pollable events(listener_.number());
    while (true) {
      co_await events.readable();
      auto accepted = accept_socket(listener_).value();
      if (!accepted || scripts_.empty()) continue;
      scope_.spawn(play(std::move(accepted->socket), scripts_.front()));
      scripts_.pop_front();
    }
  }

  Task<> play(Descriptor socket, Script script) {
    Channel channel(std::move(socket));
    if (script.secure && !co_await channel.secure(tls_.accept().value())) co_return;
    for (const Step& step : script.steps) {
      for (std::string heard; !heard.contains(step.hear);) {
        if (!co_await channel.read_into(&heard)) co_return;
      }
      channel.write(step.say);
    }
    if (script.relay) {
      Channel site((co_await connect_socket(nullptr, "127.0.0.1", port_, 60s)).value());
      co_await race(copy(&channel, &site), copy(&site, &channel));
    }
    co_await channel.finish();
  }

  Descriptor listener_ = listen_socket("127.0.0.1", 0).value();
  TlsContext tls_ = TlsContext::for_server(new_server_tls()).value();
  Scope scope_;
};

TEST_F(ScriptedPeer, Http1AnswersAreWholeOrErrors) {
  for (const auto& [answer, outcome] : std::vector<std::pair<std::string, std::string>>{
           {"HTTP/1.0 200 OK\r\n\r\nuntil the end", "200 until the end"},
           {"HTTP/1.1 103 Hints\r\n\r\nHTTP/1.1 201 \r\nContent-Length: 1\r\n\r\na", "201 a"},
           {"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nshort", "cut short"},
           {"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n", "cut short"},
           {"HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nab", "malformed"},
           {"HTTP/1.1 101 Switching\r\n\r\n", "unasked"},
           {"SSH-2.0\r\n\r\n", "malformed"},
           {"", "error[]: no response"}}) {
    scripts_ = {{.steps = {{"\r\n\r\n", answer}}}};
    EXPECT_HAS(ask_peer("http://", {}), outcome);
  }
}

TEST_F(ScriptedPeer, OnlyAReadIsRepeatedWhenAKeptConnectionCloses) {
  const Step answer{"\r\n\r\n", "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"};
  const Script one_answer{.steps = {answer, {"\r\n\r\n", ""}}};
  scripts_ = {one_answer, one_answer, one_answer};
  client_ = make_client({.url = url("http://")});
  EXPECT_EQ(ask({}), "200 ");
  EXPECT_EQ(ask({}), "200 ");
  EXPECT_HAS(ask({.method = "POST"}), "error[]: no response");
  EXPECT_EQ(scripts_.size(), 1);
}

TEST_F(ScriptedPeer, OnlyWhatTheServerTurnedAwayIsRepeated) {
  using frames::frame;
  using frames::number;
  const auto on_request = [](const std::string& reply) {
    return Script{.secure = true,
                  .steps = {{"PRI", frame(frames::kSettings, 0, 0)}, {"payload", reply}}};
  };
  const auto going_away = [](unsigned last) {
    return frame(frames::kGoAway, 0, 0, number(last) + number(0));
  };
  const Script unread = on_request(going_away(0));
  const Script refused =
      on_request(frame(frames::kReset, 0, 1, number(frames::kRefusedStream)) + going_away(1));
  const Script answered =
      on_request(frame(frames::kHeaders, frames::kEndStream | frames::kEndHeaders, 1, "\x88"));
  const Request write{.method = "POST", .body = "payload"};

  scripts_ = {unread, refused, answered};
  EXPECT_EQ(ask_peer("https://", write), "200 ");
  const Script in_http1{.secure = true, .steps = {{"payload", "HTTP/1.1 204 No Content\r\n\r\n"}}};
  scripts_ = {unread, unread, refused, in_http1};
  EXPECT_EQ(ask_peer("https://", write), "204 ");
  scripts_ = {on_request(going_away(1)), answered};
  EXPECT_HAS(ask_peer("https://", write), "error[]: no response");
}

TEST_F(ScriptedPeer, HttpProxiesTunnelTls) {
  start();
  const Step connect{fmt::format("CONNECT 127.0.0.1:{0} HTTP/1.1\r\nhost: 127.0.0.1:{0}\r\n"
                                 "x-team: a\r\nproxy-authorization: Basic dTpw\r\n\r\n",
                                 port_),
                     "HTTP/1.1 200 OK\r\n\r\n"};
  scripts_ = {{.steps = {connect}, .relay = true},
              {.steps = {{"\r\n\r\n", "HTTP/1.1 407 No\r\n\r\n"}}}};
  EXPECT_EQ(ask_through("http://u:p@"), "200 nobody");
  EXPECT_HAS(ask_through("http://"), "status 407");
}

TEST_F(ScriptedPeer, HttpsProxiesCarryTlsInsideTls) {
  start();
  scripts_ = {{.secure = true, .steps = {{"\r\n\r\n", "HTTP/1.1 200 OK\r\n\r\n"}}, .relay = true}};
  const std::string large(2'000'000, 'x');
  EXPECT_TRUE(ask_through("https://", {.method = "PUT", .target = "/echo", .body = large}) ==
              "200 " + large);
}

TEST_F(ScriptedPeer, HttpProxiesGetPlainRequestsWhole) {
  start(Dialect::plain_http1);
  scripts_ = {{.steps = {{fmt::format("GET http://127.0.0.1:{}/who HTTP/1.1", port_),
                          "HTTP/1.0 200 OK\r\n\r\nforwarded"}}}};
  EXPECT_EQ(ask_through("http://"), "200 forwarded");
}

TEST_F(ScriptedPeer, SocksProxiesTunnel) {
  start();
  const std::string connect = "\5\1\0\1\177\0\0\1"s + frames::number(port_, 2);
  const std::string bound = "\0\1\0\0\0\0\0\0"s;
  scripts_ = {
      {.steps = {{"\5\1\0"s, "\5\0"s}, {connect, "\5\0"s + bound}}, .relay = true},
      {.steps = {{"\5\2\0\2"s, "\5\2"}, {"\1\1u\2pw", "\1\0"s}, {connect, "\5\0\0\3\2ab\0\0"s}},
       .relay = true},
      {.steps = {{"\5\1\0"s, "\5\0"s}, {connect, "\5\5" + bound}}}};
  EXPECT_EQ(ask_through("socks5://"), "200 nobody");
  EXPECT_EQ(ask_through("socks5://u:pw@"), "200 nobody");
  EXPECT_HAS(ask_through("socks5://"), "connection refused");
}

}  // namespace
}  // namespace keelson::http
