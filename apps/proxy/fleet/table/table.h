#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "apps/proxy/fleet/table/columns.h"
#include "apps/proxy/store/entry.h"

namespace keelson::proxy::fleet {

// Writes one resource's objects as a meta.k8s.io Table, with CLUSTER after NAME. Immutable: any
// thread.
class Table {
 public:
  // What a row carries beside its cells.
  enum class Include : std::uint8_t { none, metadata, object };

  // `printer_columns` are a custom resource's, or null.
  Table(const Resource& resource, const Value& printer_columns, Include include);

  // The columnDefinitions, as JSON.
  const std::string& columns() const { return definitions_; }
  void append_row(std::string& out, const Entry& entry, const Layout& layout,
                  std::string_view cluster, Rendering rendering) const;
  // A Table of one row, at the rendering's version.
  void append_whole(std::string& out, const Entry& entry, const Layout& layout,
                    std::string_view cluster, const Rendering& rendering) const;

  // The same for a Table of how many objects each cluster has.
  static std::string count_columns();
  static void append_count(std::string& out, std::string_view cluster, std::size_t count);

 private:
  std::vector<Column> columns_;
  std::string definitions_;
  Include include_;
};

}  // namespace keelson::proxy::fleet
