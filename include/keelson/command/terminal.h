#pragma once

#include <string>
#include <vector>

namespace keelson {

// With spaces for control characters, so that text from an object cannot steer a terminal.
std::string printable_line(std::string line);

// Aligns the rows' cells as `kubectl get` does, each as a printable line.
std::string format_columns(const std::vector<std::vector<std::string>>& rows);

}  // namespace keelson
