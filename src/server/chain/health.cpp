#include "keelson/server/health.h"

#include <algorithm>
#include <vector>

#include "keelson/base/text.h"

namespace keelson {
namespace {

http::Response health_text(bool passes, std::string body) {
  return {.status = passes ? 200 : 500,
          .headers = {{"content-type", "text/plain; charset=utf-8"},
                      {"x-content-type-options", "nosniff"}},
          .body = std::move(body)};
}

http::Response health_of_all(const http::Target& target, std::span<const ReadinessCheck> checks) {
  bool is_verbose = false;
  std::vector<std::string_view> excluded;
  for (const auto& [name, text] : target.parameters) {
    is_verbose |= name == "verbose";
    if (name == "exclude") excluded.push_back(trim(text));
  }
  bool passes = true;
  std::string lines = "[+]ping ok\n";
  for (const ReadinessCheck& check : checks) {
    if (std::erase(excluded, check.name) > 0) {
      lines += fmt::format("[+]{} excluded: ok\n", check.name);
    } else if (check.passes) {
      lines += fmt::format("[+]{} ok\n", check.name);
    } else {
      lines += fmt::format("[-]{} failed: {}\n", check.name, check.failure);
      passes = false;
    }
  }
  if (passes && !is_verbose) return health_text(true, "ok");
  for (const std::string_view name : excluded) {
    lines += fmt::format("warn: some health checks cannot be excluded: no matches for {}\n",
                         quote(name));
  }
  return health_text(passes, fmt::format("{}{} check {}\n", lines, target.path.substr(1),
                                         passes ? "passed" : "failed"));
}

}  // namespace

std::optional<http::Response> health_reply(const http::Target& target,
                                           std::span<const ReadinessCheck> checks) {
  const std::string_view path = target.path;
  if (path == "/healthz" || path == "/livez") return health_of_all(target, {});
  if (path == "/readyz") return health_of_all(target, checks);
  constexpr std::string_view kOne = "/readyz/";
  if (!path.starts_with(kOne)) return std::nullopt;
  const auto check = std::ranges::find(checks, path.substr(kOne.size()), &ReadinessCheck::name);
  if (check == checks.end()) return std::nullopt;
  return health_text(check->passes, check->passes ? "ok" : fmt::format("{}\n", check->failure));
}

}  // namespace keelson
