#pragma once

#include <vector>

#include "keelson/base/result.h"
#include "keelson/value/yaml.h"

namespace keelson {

// Reads any YAML with libyaml, and appends its documents but for null ones.
Result<> compose_yaml(const YamlSource& source, std::vector<YamlDocument>& documents);

}  // namespace keelson
