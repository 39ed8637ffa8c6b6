#include "keelson/server/front_proxy.h"

#include <algorithm>
#include <array>

#include "keelson/async/loop.h"
#include "keelson/base/file.h"
#include "keelson/base/log.h"
#include "keelson/base/text.h"
#include "keelson/value/json.h"

namespace keelson {
namespace {

constexpr Duration kFrontProxyReloadPeriod = 5s;

// The ConfigMap's keys have the names of the flags.
struct FrontProxyList {
  const char* name;
  std::vector<std::string> FrontProxy::* field;
  const char* help;
};
constexpr auto kFrontProxyLists = std::to_array<FrontProxyList>({
    {"requestheader-allowed-names", &FrontProxy::allowed_names,
     "The common names that a front proxy's certificate may have; else any"},
    {"requestheader-username-headers", &FrontProxy::username_headers,
     "The headers in which it names its caller"},
    {"requestheader-uid-headers", &FrontProxy::uid_headers, "Those for the caller's UID"},
    {"requestheader-group-headers", &FrontProxy::group_headers, "Those for the caller's groups"},
    {"requestheader-extra-headers-prefix", &FrontProxy::extra_prefixes,
     "What those for the caller's extras begin with"},
});

// Each certificate's base64, without line breaks.
std::vector<std::string> certificates_in(std::string_view pem) {
  std::vector<std::string> certificates;
  bool is_inside = false;
  for (const std::string_view line : split(pem, '\n')) {
    if (line.contains("-----")) {
      is_inside = line.contains("-----BEGIN CERTIFICATE");
      if (is_inside) certificates.emplace_back();
    } else if (is_inside) {
      certificates.back() += trim(line);
    }
  }
  return certificates;
}

Result<FrontProxy> without_blanks(FrontProxy front_proxy) {
  for (const FrontProxyList& list : kFrontProxyLists) {
    for (std::string& text : front_proxy.*list.field) {
      if (trim(text).empty()) return fail("{} has an empty value", list.name);
      if (list.field != &FrontProxy::allowed_names) text = to_lower(trim(text));
    }
  }
  return front_proxy;
}

Result<FrontProxy> front_proxy_in(const Value& data) {
  FrontProxy found{.authorities = std::string(data["requestheader-client-ca-file"].as_string())};
  for (const FrontProxyList& list : kFrontProxyLists) {
    const std::string_view text = data[list.name].as_string();
    const Result<Value> parsed = parse_json(text.empty() ? "null" : text);
    // To read a broken list of names as an empty one would allow every name.
    if (!parsed || !(parsed->is_array() || parsed->is_null()))
      return fail("{} is not a JSON list", list.name);
    (found.*list.field).clear();
    for (const Value& item : parsed->items()) (found.*list.field).emplace_back(item.as_string());
  }
  return without_blanks(std::move(found));
}

Task<Result<FrontProxyOptions::Loaded>> look_up_front_proxy(Client client) {
  KEELSON_CO_TRY(const Object published,
                 co_await client.get(resources::config_maps(),
                                     Key("kube-system", "extension-apiserver-authentication")));
  KEELSON_CO_TRY(FrontProxy front_proxy, front_proxy_in(published.at({"data"})));
  co_return FrontProxyOptions::Loaded{
      .front_proxy = std::move(front_proxy),
      .client_authorities = std::string(published.at({"data", "client-ca-file"}).as_string())};
}

}  // namespace

std::vector<Flag> FrontProxyOptions::flags() {
  std::vector<Flag> all = {
      {"requestheader-client-ca-file", &authorities_file,
       "Believe the headers of a front proxy whose certificate these authorities signed"},
      {"authentication-skip-lookup", &skips_lookup,
       "If false, the ConfigMap extension-apiserver-authentication stands in for a missing "
       "--client-ca-file or --requestheader-client-ca-file"}};
  for (const FrontProxyList& list : kFrontProxyLists) {
    all.push_back({.name = list.name,
                   .target = &(from_flags.*list.field),
                   .help = list.help,
                   .split_at_commas = true});
  }
  return all;
}

Task<Result<>> FrontProxyOptions::load(Client client) const {
  Loaded next = *loaded.latest();
  if (!authorities_file.empty()) {
    KEELSON_CO_TRY(next.front_proxy, without_blanks(from_flags));
    KEELSON_CO_TRY(next.front_proxy.authorities, read_file(authorities_file));
    if (certificates_in(next.front_proxy.authorities).empty()) {
      co_return fail("--requestheader-client-ca-file {} has no certificate in PEM format",
                     quote(authorities_file));
    }
    // An API server that is down must not hold up a change to the file.
    loaded.publish(next);
  } else if (!from_flags.allowed_names.empty()) {
    co_return fail("--requestheader-allowed-names needs --requestheader-client-ca-file");
  }
  if (skips_lookup) co_return {};
  Result<Loaded> found = co_await with_timeout(10s, look_up_front_proxy(std::move(client)));
  if (!found) {
    co_return found.error().within(
        "the ConfigMap kube-system/extension-apiserver-authentication, which the Role "
        "extension-apiserver-authentication-reader lets one read");
  }
  if (!authorities_file.empty()) found->front_proxy = std::move(next.front_proxy);
  loaded.publish(*std::move(found));
  co_return {};
}

Task<Result<>> FrontProxyOptions::follow(Client client) const {
  if (!is_on()) co_await sleep_until(Instant::max());
  if (loaded.latest()->front_proxy.authorities.empty()) {
    log::warning("no front proxy is trusted: the API server has no --requestheader-client-ca-file");
  }
  std::string last_cause;
  while (true) {
    co_await sleep_for(kFrontProxyReloadPeriod);
    const Result<> done = co_await load(client);
    const std::string cause = done ? std::string() : done.error().message();
    if (std::exchange(last_cause, cause) != cause && !done) {
      log::warning("keeping the last settings for a front proxy", {{"cause", cause}});
    }
  }
}

Result<> FrontProxyOptions::add_authorities(http::ServerTls& tls) const {
  const std::shared_ptr<const Loaded> latest = loaded.latest();
  if (tls.client_authorities.empty()) tls.client_authorities = latest->client_authorities;
  tls.front_proxy_authorities = latest->front_proxy.authorities;
  if (authorities_file.empty() || !from_flags.allowed_names.empty()) return {};
  const std::vector<std::string> of_clients = certificates_in(tls.client_authorities);
  const std::vector<std::string> of_proxies = certificates_in(tls.front_proxy_authorities);
  if (std::ranges::find_first_of(of_clients, of_proxies) == of_clients.end()) return {};
  return fail(
      "--requestheader-client-ca-file and --client-ca-file share an authority, so any client could "
      "claim to be anyone: set --requestheader-allowed-names");
}

}  // namespace keelson
