#include "src/server/chain/chain_metrics.h"

#include <algorithm>
#include <array>

namespace keelson::server {

ChainMetrics::ChainMetrics() {
  for (const char* filter :
       {"authentication", "audit", "impersonation", "authorization", "handler"}) {
    filters_.emplace_back("keelson_request_filter_seconds",
                          "Time that requests spend in each filter.",
                          metrics::Labels{{"filter", filter}});
  }
}

void ChainMetrics::passed(Filter filter, Duration spent) const {
  filters_[static_cast<std::size_t>(filter)].observe(to_seconds(spent));
}

void ChainMetrics::answered(const Attributes& asked, int status) {
  // Callers choose the method, and must not be able to make new series.
  constexpr std::array<std::string_view, 8> kVerbs{"get",    "list",  "watch",  "create",
                                                   "update", "patch", "delete", "deletecollection"};
  const auto* known = std::ranges::find(kVerbs, asked.verb);
  const std::pair series(known != kVerbs.end() ? *known : "other", status);
  auto at = answers_.find(series);
  if (at == answers_.end()) {
    const metrics::Counter counter("keelson_requests_total", "Requests that were answered.",
                                   {{"verb", series.first}, {"code", std::to_string(status)}});
    at = answers_.emplace(series, counter).first;
  }
  at->second.add();
}

}  // namespace keelson::server
