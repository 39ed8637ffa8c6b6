#include "keelson/testing/http.h"

#include <algorithm>
#include <charconv>
#include <optional>

#include "keelson/base/text.h"

#include "src/testing/stream.h"

namespace keelson::testing {
namespace {

// Reads one reply.
class ReplyReader {
 public:
  explicit ReplyReader(Stream& stream) : stream_(stream) {}

  Result<HttpReply> read(bool head_only) {
    KEELSON_TRY(HttpReply reply, read_head());
    if (head_only || reply.status == 204 || reply.status == 304) return reply;
    if (equal_ignoring_case(reply.header("Transfer-Encoding"), "chunked")) {
      KEELSON_TRY(reply.body, read_chunks());
    } else if (const auto length = parse_integer(reply.header("Content-Length"))) {
      KEELSON_TRY(reply.body, take(*length));
    } else {
      KEELSON_TRY(reply.body, read_to_end());
    }
    return reply;
  }

 private:
  Result<HttpReply> read_head() {
    KEELSON_TRY(const std::string first, take_line());
    const std::vector<std::string_view> words = split(first, ' ');
    const auto status = words.size() < 2 ? std::nullopt : parse_integer(words[1]);
    if (!first.starts_with("HTTP/1.") || !status) return fail("not HTTP: {}", quote(first));
    HttpReply reply{.status = static_cast<int>(*status)};
    while (true) {
      KEELSON_TRY(std::string line, take_line());
      if (line.empty()) return reply;
      reply.headers.push_back(std::move(line));
    }
  }

  Result<std::string> read_chunks() {
    std::string body;
    std::size_t size = 0;
    do {
      KEELSON_TRY(const std::string line, take_line());
      if (std::from_chars(line.data(), line.data() + line.size(), size, 16).ec != std::errc()) {
        return fail("not a chunk's size: {}", quote(line));
      }
      KEELSON_TRY(const std::string chunk, take(size));
      KEELSON_CHECK(take_line());
      body += chunk;
    } while (size > 0);
    return body;
  }

  Result<std::string> read_to_end() {
    for (bool more = true; more;) {
      KEELSON_TRY(more, stream_.read(buffer_));
    }
    return std::move(buffer_);
  }

  Result<> fill() {
    KEELSON_TRY(const bool more, stream_.read(buffer_));
    if (!more) return fail("the server closed the connection before its reply ended");
    return {};
  }

  Result<std::string> take(std::size_t size) {
    while (buffer_.size() < size) KEELSON_CHECK(fill());
    std::string taken = buffer_.substr(0, size);
    buffer_.erase(0, size);
    return taken;
  }

  Result<std::string> take_line() {
    while (!buffer_.contains("\r\n")) KEELSON_CHECK(fill());
    KEELSON_TRY(std::string line, take(buffer_.find("\r\n") + 2));
    line.resize(line.size() - 2);
    return line;
  }

  Stream& stream_;
  std::string buffer_;
};

Result<HttpReply> exchange(Stream& stream, std::uint16_t port, const HttpRequest& request) {
  std::string text =
      fmt::format("{} {} HTTP/1.1\r\nHost: 127.0.0.1:{}\r\n", request.method, request.target, port);
  for (const std::string& header : request.headers) text += header + "\r\n";
  if (request.method != "GET" || !request.body.empty()) {
    text += fmt::format("Content-Length: {}\r\n", request.body.size());
  }
  KEELSON_CHECK(stream.write(text + "\r\n" + request.body));
  return ReplyReader(stream).read(request.method == "HEAD");
}

}  // namespace

std::string_view HttpReply::header(std::string_view name) const {
  for (const std::string_view line : headers) {
    const std::size_t colon = line.find(':');
    if (equal_ignoring_case(line.substr(0, colon), name)) return trim(line.substr(colon + 1));
  }
  return {};
}

struct HttpConnection::State {
  Options options;
  std::optional<Stream> stream;
};

HttpConnection::HttpConnection(Options options)
    : state_(std::make_unique<State>(State{.options = std::move(options)})) {}
HttpConnection::HttpConnection(HttpConnection&&) noexcept = default;
HttpConnection& HttpConnection::operator=(HttpConnection&&) noexcept = default;
HttpConnection::~HttpConnection() = default;

Result<HttpReply> HttpConnection::send(const HttpRequest& request) {
  std::optional<Stream>& stream = state_->stream;
  if (!stream || stream->readable()) {
    KEELSON_TRY(stream, Stream::open(state_->options));
  }
  Result<HttpReply> reply = exchange(*stream, state_->options.port, request);
  if (!reply || equal_ignoring_case(reply->header("Connection"), "close")) stream.reset();
  return reply;
}

Result<HttpReply> http_get(std::uint16_t port, std::string_view target) {
  return HttpConnection({.port = port}).send({.target = std::string(target)});
}

double metric_sum(std::string_view text, std::string_view name,
                  const std::vector<std::string>& labels) {
  double sum = 0;
  for (const std::string_view line : split(text, '\n')) {
    if (line.substr(0, line.find_first_of("{ ")) != name) continue;
    if (!std::ranges::all_of(labels, [&](const auto& label) { return line.contains(label); })) {
      continue;
    }
    const std::string_view number = line.substr(line.rfind(' ') + 1);
    double value = 0;
    std::from_chars(number.begin(), number.end(), value);
    sum += value;
  }
  return sum;
}

}  // namespace keelson::testing
