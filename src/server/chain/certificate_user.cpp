#include "src/server/chain/certificate_user.h"

#include <algorithm>

namespace keelson::server {
namespace {

std::shared_ptr<const UserInfo> as_authenticated(UserInfo user) {
  if (user.name != "system:anonymous" && !user.is_in("system:authenticated") &&
      !user.is_in("system:unauthenticated")) {
    user.groups.emplace_back("system:authenticated");
  }
  return std::make_shared<const UserInfo>(std::move(user));
}

std::string first_value(const http::Headers& headers, const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    if (const std::string_view text = headers.get(name); !text.empty()) return std::string(text);
  }
  return {};
}

UserInfo user_in_headers(const FrontProxy& front_proxy, const http::Headers& headers) {
  UserInfo user{.name = first_value(headers, front_proxy.username_headers),
                .uid = first_value(headers, front_proxy.uid_headers)};
  for (const std::string& name : front_proxy.group_headers) {
    for (const std::string_view group : headers.all(name)) {
      if (!group.empty()) user.groups.emplace_back(group);
    }
  }
  for (const std::string& prefix : front_proxy.extra_prefixes) add_extras(user, prefix, headers);
  return user;
}

}  // namespace

CertificateUser certificate_user(const http::Peer& peer, const FrontProxy* front_proxy,
                                 const http::Headers& headers) {
  bool is_refused = peer.is_certificate_refused;
  if (peer.front_proxy_certificate && front_proxy != nullptr && !front_proxy->authorities.empty()) {
    const std::vector<std::string>& names = front_proxy->allowed_names;
    if (!names.empty() &&
        std::ranges::count(names, peer.front_proxy_certificate->common_name) == 0) {
      is_refused = true;
    } else if (UserInfo user = user_in_headers(*front_proxy, headers); !user.name.empty()) {
      return {.user = as_authenticated(std::move(user)), .is_from_front_proxy = true};
    }
  }
  if (!peer.certificate || peer.certificate->common_name.empty()) return {.is_refused = is_refused};
  const http::Peer::Certificate& subject = *peer.certificate;
  if (subject.uids.size() > 1 || std::ranges::count(subject.uids, "") > 0)
    return {.is_refused = true};
  const Value credential = Value::array({Value("X509SHA256=" + subject.fingerprint)});
  return {.user = as_authenticated(
              {.name = subject.common_name,
               .uid = subject.uids.empty() ? "" : subject.uids.front(),
               .groups = subject.organizations,
               .extra = Value::map({{"authentication.kubernetes.io/credential-id", credential}})})};
}

void remove_front_proxy_headers(const FrontProxy& front_proxy, http::Headers& headers) {
  const auto is_claim = [&](const http::Headers::Field& field) {
    const auto has = [&](const auto& names) { return std::ranges::count(names, field.name) > 0; };
    return has(front_proxy.username_headers) || has(front_proxy.uid_headers) ||
           has(front_proxy.group_headers) ||
           std::ranges::any_of(front_proxy.extra_prefixes, [&](const std::string& prefix) {
             return field.name.starts_with(prefix);
           });
  };
  if (std::ranges::none_of(headers.fields(), is_claim)) return;
  http::Headers kept;
  for (const http::Headers::Field& field : headers.fields()) {
    if (!is_claim(field)) kept.add(field.name, field.value);
  }
  headers = std::move(kept);
}

void add_extras(UserInfo& user, std::string_view prefix, const http::Headers& headers) {
  for (const auto& [name, text] : headers.fields()) {
    if (!name.starts_with(prefix)) continue;
    const std::string escaped = name.substr(prefix.size());
    const Result<http::Target> decoded = http::Target::parse("/" + escaped);
    const std::string key = decoded ? decoded->path.substr(1) : escaped;
    user.extra = user.extra.with(key, user.extra[key].appended(text));
  }
}

}  // namespace keelson::server
