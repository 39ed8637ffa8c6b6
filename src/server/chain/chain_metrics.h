#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "keelson/base/metrics.h"
#include "keelson/base/time.h"
#include "keelson/server/request.h"

namespace keelson::server {

enum class Filter : std::uint8_t { authentication, audit, impersonation, authorization, handler };

class ChainMetrics {
 public:
  ChainMetrics();

  void passed(Filter filter, Duration spent) const;
  void answered(const Attributes& asked, int status);

 private:
  std::vector<metrics::Histogram> filters_;
  std::map<std::pair<std::string_view, int>, metrics::Counter> answers_;
};

}  // namespace keelson::server
