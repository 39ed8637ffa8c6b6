#include "src/http/proxy_tunnel.h"

#include <array>

#include "src/http/address.h"
#include "src/http/http1_reader.h"

namespace keelson::http {
namespace {

constexpr char kSocksVersion = 5;
constexpr char kSocksNoLogin = 0;
constexpr char kSocksPassword = 2;
constexpr char kSocksConnect = 1;
constexpr char kSocksIpv4 = 1;
constexpr char kSocksName = 3;
constexpr char kSocksIpv6 = 4;

Task<Result<std::string>> read_exactly(Channel* channel, std::size_t count) {
  std::string bytes(count, '\0');
  for (std::span<char> rest = bytes; !rest.empty();) {
    KEELSON_CO_TRY(const std::size_t size, channel->read_some(rest));
    rest = rest.subspan(size);
    if (size == 0) co_await channel->readable();
  }
  co_return bytes;
}

Result<std::string> with_length(const std::string& text, std::string_view what) {
  if (text.size() > 255) return fail("{} is too long for SOCKS", what);
  return static_cast<char>(text.size()) + text;
}

Task<Result<>> log_in_to_socks(Channel* channel, Url proxy) {
  channel->write(proxy.user.empty() ? std::string{kSocksVersion, 1, kSocksNoLogin}
                                    : std::string{kSocksVersion, 2, kSocksNoLogin, kSocksPassword});
  KEELSON_CO_TRY(const std::string choice, co_await read_exactly(channel, 2));
  if (choice[0] != kSocksVersion) co_return fail("it does not speak SOCKS 5");
  if (choice[1] == kSocksNoLogin) co_return {};
  if (choice[1] != kSocksPassword || proxy.user.empty()) co_return fail("it wants a login");
  KEELSON_CO_TRY(const std::string user, with_length(proxy.user, "the user"));
  KEELSON_CO_TRY(const std::string password, with_length(proxy.password, "the password"));
  channel->write('\1' + user + password);
  KEELSON_CO_TRY(const std::string verdict, co_await read_exactly(channel, 2));
  if (verdict[1] != 0) co_return fail("it refused the user and password");
  co_return {};
}

Result<std::string> socks_address(const Url& server) {
  const std::string port{static_cast<char>(server.port / 256),
                         static_cast<char>(server.port % 256)};
  if (const auto bytes = ip_bytes(server.host)) {
    return (bytes->size() == 4 ? kSocksIpv4 : kSocksIpv6) + *bytes + port;
  }
  KEELSON_TRY(const std::string name, with_length(server.host, "the server's name"));
  return kSocksName + name + port;
}

std::string_view socks_refusal(unsigned char code) {
  constexpr std::array<std::string_view, 6> kReasons = {"general failure",     "not allowed",
                                                        "network unreachable", "host unreachable",
                                                        "connection refused",  "timed out"};
  return code <= kReasons.size() ? kReasons.at(code - 1) : "not supported";
}

}  // namespace

Task<Result<>> tunnel_by_connect(Channel* channel, Url server, Headers headers) {
  const std::string address = join_address(server.host, server.port);
  std::string text = fmt::format("CONNECT {0} HTTP/1.1\r\nhost: {0}\r\n", address);
  append_fields(text, headers);
  channel->write(text + "\r\n");
  Http1Reader reader(channel);
  KEELSON_CO_TRY(
      const Head head,
      co_await reader.read_head(Http1Parser::Expect::response_without_body, kMaxResponseHeadBytes));
  if (head.status / 100 != 2) {
    co_return fail("it answered CONNECT {} with status {}", address, head.status);
  }
  if (!reader.input().empty()) co_return fail("it sent more than its answer to CONNECT");
  co_return {};
}

Task<Result<>> tunnel_by_socks(Channel* channel, Url server, Url proxy) {
  KEELSON_CO_TRY(const std::string address, socks_address(server));
  KEELSON_CO_CHECK(co_await log_in_to_socks(channel, std::move(proxy)));
  channel->write(std::string{kSocksVersion, kSocksConnect, 0} + address);
  // The reply begins with the version, the status, a zero, the kind of address, and that address's
  // first byte.
  KEELSON_CO_TRY(const std::string reply, co_await read_exactly(channel, 5));
  if (reply[1] != 0) {
    co_return fail("it cannot reach {}: {}", join_address(server.host, server.port),
                   socks_refusal(static_cast<unsigned char>(reply[1])));
  }
  std::size_t rest_of_address = reply[3] == kSocksIpv6 ? 15 : 3;
  if (reply[3] == kSocksName) rest_of_address = static_cast<unsigned char>(reply[4]);
  KEELSON_CO_CHECK(co_await read_exactly(channel, rest_of_address + 2));
  co_return {};
}

}  // namespace keelson::http
