#pragma once

#include "keelson/api/resource.h"

#include "apps/replicate/patterns.h"

namespace keelson::replicate {

// What the flags say, for one kind. A plain value.
struct Settings {
  Resource resource;
  bool allow_all = false;
  bool overwrite_existing = false;
  bool pull_only = false;
  Patterns excluded_namespaces;
  // Empty allows every namespace.
  Patterns source_namespaces;

  bool trusts(std::string_view source_namespace) const {
    return source_namespaces.empty() || source_namespaces.matches(source_namespace);
  }
};

}  // namespace keelson::replicate
