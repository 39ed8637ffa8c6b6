#pragma once

#include <string>

namespace keelson::policy::registry {

// The PEM in the file and the system's authorities, for a Fetcher. Without a file it is empty,
// which stands for the system's alone.
std::string authorities_with(const std::string& file);

}  // namespace keelson::policy::registry
