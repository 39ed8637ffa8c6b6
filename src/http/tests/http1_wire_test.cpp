#include "src/http/tests/server_fixture.h"

namespace keelson::http {
namespace {

class Http1Wire : public ServerFixture {
 protected:
  std::string say(std::string_view bytes) {
    const auto channel = dial();
    channel->write(bytes);
    return read_to_end(*channel);
  }
};

constexpr std::string_view kLastRequest =
    "GET /who HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n";

TEST_F(Http1Wire, RefusesRequestsOfDoubtfulLength) {
  start(Dialect::plain_http1);
  for (const char* fields :
       {"Content-Length: 5\r\nTransfer-Encoding: chunked",
        "Transfer-Encoding: chunked\r\nContent-Length: 5", "Content-Length: 5\r\nContent-Length: 0",
        "Content-Length: 5, 5", "Content-Length: +5", "Content-Length: -5",
        "Content-Length: 99999999999999999999", "Content-Length : 5", "Content-Length:\r\n 5",
        "Transfer-Encoding: gzip", "Transfer-Encoding: gzip, chunked",
        "Transfer-Encoding: chunked\r\nTransfer-Encoding: identity", "X: a\nContent-Length: 5",
        "X: a\rContent-Length: 5", "Host: b"}) {
    const std::string answer = say(fmt::format(
        "POST /echo HTTP/1.1\r\nHost: a\r\n{}\r\n\r\n0\r\n\r\n{}", fields, kLastRequest));
    EXPECT_TRUE(answer.starts_with("HTTP/1.1 400")) << fields << answer;
  }
  for (const char* request :
       {"POST /echo HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
        "GET / HTTP/1.1\r\n\r\n", "GET http://a/ HTTP/1.0\r\n\r\n", "CONNECT /a HTTP/1.0\r\n\r\n",
        "GET / HTTP/1.1\n\n", "\r\n\r\n", "PRI * HTTP/2.0\r\n\r\n"}) {
    EXPECT_HAS(say(request), "HTTP/1.1 400") << request;
  }
  EXPECT_EQ(tally_.requests, 0);
}

TEST_F(Http1Wire, ClosesAfterBadChunks) {
  start(Dialect::plain_http1);
  for (const std::string& chunks : std::vector<std::string>{
           "x\r\n", "1\r\nab\r\n0\r\n\r\n", "1\na\r\n0\r\n\r\n", "1;a\nb\r\nc\r\n0\r\n\r\n",
           "1\r\naXX1\r\nb\r\n0\r\n\r\n", "10000000000000001\r\na\r\n0\r\n\r\n",
           "1;" + std::string(100'000, 'a')}) {
    const std::string answer =
        say(fmt::format("POST /echo HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n{}{}",
                        chunks, kLastRequest));
    EXPECT_TRUE(answer.starts_with("HTTP/1.1 400") && !answer.contains("nobody"))
        << chunks.substr(0, 40) << answer;
  }
}

TEST_F(Http1Wire, ServesPipelinedRequestsHoweverTheyAreSplit) {
  start(Dialect::plain_http1);
  const std::string requests = fmt::format(
      "POST /echo HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: Chunked\r\nExpect: 100-continue\r\n\r\n"
      "2;x=y\r\nab\r\n1\r\nc\r\n0\r\nLate: 1\r\n\r\n"
      "PUT /echo HTTP/1.1\r\nHost: a\r\nContent-Length: 3\r\n\r\ndef{}",
      kLastRequest);
  for (const std::size_t step : {requests.size(), 1UZ, 7UZ}) {
    const auto channel = dial();
    for (std::size_t at = 0; at < requests.size(); at += step) {
      channel->write(requests.substr(at, step));
      loop_.run([]() -> Task<> { co_await sleep_for(100us); }());
    }
    const std::string answers = read_to_end(*channel);
    EXPECT_TRUE(answers.starts_with("HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\n"));
    EXPECT_HAS(answers, "\r\n\r\nabcHTTP/1.1 200");
    EXPECT_HAS(answers, "\r\n\r\ndefHTTP/1.1 200");
    EXPECT_TRUE(answers.ends_with("nobody"));
  }
}

TEST_F(Http1Wire, NeverTakesAnUnreadBodyForARequest) {
  start(Dialect::plain_http1);
  const std::string answer = say(fmt::format(
      "POST /empty HTTP/1.1\r\nHost: a\r\nContent-Length: 999\r\n\r\n{}", kLastRequest));
  EXPECT_HAS(answer, "connection: close");
  EXPECT_EQ(tally_.requests, 1);
}

TEST_F(Http1Wire, StreamsToAnOldClientWithoutChunks) {
  start(Dialect::plain_http1);
  open_gate();
  EXPECT_TRUE(say("GET /watch HTTP/1.0\r\n\r\n").ends_with("\r\n\r\nfirst\nsecond\n"));
}

TEST_F(Http1Wire, EndsSlowAndIdleConnections) {
  start(Dialect::plain_http1, {.header_timeout = 300ms, .idle_timeout = 100ms});
  EXPECT_EQ(say(""), "");
  EXPECT_HAS(say("GET / HTTP/1.1\r\nHo"), "HTTP/1.1 408");
  EXPECT_HAS(say("GET /who HTTP/1.1\r\nHost: a\r\n\r\n"), "nobody");
  EXPECT_HAS(say("PUT /echo HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\na"), "in time");
}

TEST_F(Http1Wire, EndsAHandshakeThatNeverComesOrIsNoTls) {
  start(Dialect::http2, {.header_timeout = 100ms});
  dialect_ = Dialect::plain_http1;
  EXPECT_EQ(say(""), "");
  EXPECT_FALSE(say(kLastRequest).contains("nobody"));
}

}  // namespace
}  // namespace keelson::http
