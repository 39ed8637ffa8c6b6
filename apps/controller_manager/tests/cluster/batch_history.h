#pragma once

#include "apps/controller_manager/tests/cluster/history.h"

namespace keelson::controller_manager::test {

std::unique_ptr<History> make_jobs(History::Stage stage);
std::unique_ptr<History> make_cron_jobs(History::Stage stage);
std::unique_ptr<History> make_budgets(History::Stage stage);
// Pod garbage collection, service accounts and the root CA.
std::unique_ptr<History> make_housekeeping(History::Stage stage);

// With "some time" in place of each timestamp, for facts.
Value without_times(const Value& value);

}  // namespace keelson::controller_manager::test
