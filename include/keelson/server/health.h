#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "keelson/http/message.h"
#include "keelson/http/url.h"

namespace keelson {

// One condition of a server's readiness. A plain value, which does not own its text.
struct ReadinessCheck {
  std::string_view name;
  bool passes = false;
  // What it means when it does not.
  std::string_view failure;
};

// Answers /healthz, /livez and /readyz as kube-apiserver does, with ?verbose and ?exclude=NAME, and
// /readyz/NAME for each of `checks`. The first two have only the check "ping". It gives nothing for
// any other path, such as /readyz/etcd, so that nobody is told of a check that was not made.
std::optional<http::Response> health_reply(const http::Target& target,
                                           std::span<const ReadinessCheck> checks);

}  // namespace keelson
