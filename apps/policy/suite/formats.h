#pragma once

#include <span>
#include <string>
#include <string_view>

#include "apps/policy/offline/terminal.h"
#include "apps/policy/suite/rows.h"

namespace keelson::policy {

// `detailed` adds each row's message.
Table row_table(std::span<const Row> rows, bool detailed);

// One document of json, yaml, markdown or junit.
std::string format_rows(std::span<const Row> rows, std::string_view format, bool detailed);

}  // namespace keelson::policy
