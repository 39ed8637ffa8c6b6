#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "apps/policy/engine/report.h"
#include "apps/policy/offline/offline_evaluation.h"
#include "apps/policy/offline/terminal.h"

namespace keelson::policy {

// What `apply` makes of results. A plain value.
struct Presentation {
  enum class Style : std::uint8_t { text, table, report, exceptions };

  Style style = Style::text;
  bool json = false;
  bool detailed = false;
  bool audit_warns = false;
  // The mutated and generated objects are wanted apart from the text.
  bool collects_objects = false;
  // Every resource counts among them, changed or not.
  bool collects_resources = false;
  Timestamp time;
  Duration exception_lifetime{};
};

// What is kept of the judgements of some resources. A plain value.
struct Findings {
  struct Output {
    // Of its file, without the extension.
    std::string name;
    std::string yaml;
  };

  void add(const ResourceResult& evaluated, const Presentation& presentation);
  void append(Findings later);

  std::size_t resources = 0;
  Summary summary;
  std::string explanation;
  // In pieces, so that appending copies nothing.
  std::vector<std::string> text;
  // Without the heading and the numbers.
  Table rows;
  // Report entries, by the key of a namespaced policy, or else under "".
  std::map<std::string, std::vector<Value>> entries;
  std::vector<Output> objects;
};

// All that the style prints, but for the summary line.
void print_findings(const Findings& findings, const Presentation& presentation, bool colour,
                    std::FILE* stream);

}  // namespace keelson::policy
