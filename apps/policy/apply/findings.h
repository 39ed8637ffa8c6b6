#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "apps/policy/apply/sarif.h"
#include "apps/policy/engine/report.h"
#include "apps/policy/offline/junit.h"
#include "apps/policy/offline/offline_evaluation.h"
#include "apps/policy/offline/terminal.h"

namespace keelson::policy {

// How `apply` prints its results. A plain value.
struct Presentation {
  enum class Style : std::uint8_t { text, table, report, exceptions, sarif, junit };

  Style style = Style::text;
  bool json = false;
  bool detailed = false;
  bool audit_warns = false;
  // The mutated and generated objects are collected separately from the printed text.
  bool collects_objects = false;
  // Resources that no policy changed are collected too.
  bool collects_resources = false;
  Timestamp time;
  Duration exception_lifetime{};
};

// What is kept, for printing, of the results of some resources. A plain value.
struct Findings {
  struct Output {
    // The name of its file, without the extension.
    std::string name;
    std::string yaml;
  };

  void add(const ResourceResult& evaluated, const Presentation& presentation);
  // A policy that was refused counts as an error.
  void add(const RefusedPolicy& policy);
  void append(Findings later);

  std::size_t resources = 0;
  Summary summary;
  std::string explanation;
  std::vector<std::string> warnings;
  // In pieces, so that appending copies nothing.
  std::vector<std::string> text;
  // The table's rows, without the heading and the row numbers.
  Table rows;
  // Report entries, by the key of a namespaced policy, or else under "".
  std::map<std::string, std::vector<Value>> entries;
  std::vector<Output> objects;
  SarifLog sarif;
  std::vector<JunitCase> junit;
};

// Prints the findings in the chosen style, except for the summary line.
void print_findings(const Findings& findings, const Presentation& presentation, bool colour,
                    std::FILE* stream);

}  // namespace keelson::policy
