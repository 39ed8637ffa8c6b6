#pragma once

#include <memory>
#include <string_view>

#include "keelson/server/front_proxy.h"
#include "keelson/server/request.h"

namespace keelson::server {

// What a connection's client certificate says about a request's caller.
struct CertificateUser {
  // Null when it names nobody.
  std::shared_ptr<const UserInfo> user;
  bool is_from_front_proxy = false;
  // Without a user, this means that the request needs a valid token, and is never anonymous.
  bool is_refused = false;
};

// As in kube-apiserver, a front proxy's headers come before the certificate's own subject.
// `front_proxy` is null when none is trusted.
CertificateUser certificate_user(const http::Peer& peer, const FrontProxy* front_proxy,
                                 const http::Headers& headers);

// So that nothing further on can take them for a front proxy's.
void remove_front_proxy_headers(const FrontProxy& front_proxy, http::Headers& headers);

// Adds an extra for each header whose name is `prefix` and then a percent-encoded key.
void add_extras(UserInfo& user, std::string_view prefix, const http::Headers& headers);

}  // namespace keelson::server
