#pragma once

#include <set>
#include <string>
#include <vector>

#include "apps/policy/serve/migrate/installation.h"
#include "apps/policy/serve/status/rights.h"

// What would differ if keelson took Kyverno's place. It does no I/O. Any thread.
namespace keelson::policy::serve {

// A plain value.
struct Assessment {
  // A policy that compiles, with the rights that it needs.
  struct Runnable {
    std::string name;
    std::vector<Need> needs;
  };

  // A YAML file of chart values, which begins with the findings as comments.
  std::string report() const;

  // Each says what would stop being enforced.
  std::vector<std::string> stops;
  // Each says what would work differently, or what to take care of.
  std::vector<std::string> differences;
  // What goes under `policy:` in the chart's values.
  Value values;
  std::vector<Runnable> policies;
};

// `serve_flags` are the names of the flags that `policy serve` takes.
Assessment assess(const Installation& installation, const std::set<std::string>& serve_flags);

// The parts of assess(), which runs them in this order.
void assess_settings(const Installation& installation, const std::set<std::string>& serve_flags,
                     Assessment& assessment);
void assess_rights(const Installation& installation, Assessment& assessment);

}  // namespace keelson::policy::serve
