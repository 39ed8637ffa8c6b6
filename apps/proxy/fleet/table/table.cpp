#include "apps/proxy/fleet/table/table.h"

#include <algorithm>

#include "keelson/value/json.h"

namespace keelson::proxy::fleet {
namespace {

Value definition_of(const Column& column) {
  return Value::map({{"name", column.name},
                     {"type", column.type},
                     {"format", column.name == "Name" ? "name" : ""},
                     {"description", ""},
                     {"priority", column.is_wide ? 1 : 0}});
}

}  // namespace

Table::Table(const Resource& resource, const Value& printer_columns, Include include)
    : columns_(columns_of(resource, printer_columns)), include_(include) {
  std::vector<Value> definitions(columns_.size());
  std::ranges::transform(columns_, definitions.begin(), definition_of);
  definitions.insert(definitions.begin() + 1, definition_of({"Cluster"}));
  definitions_ = to_json(Value::array(std::move(definitions)));
}

void Table::append_row(std::string& out, const Entry& entry, const Layout& layout,
                       std::string_view cluster, Rendering rendering) const {
  std::string json;
  entry.append_to(json, layout, {});
  const Value object = parse_json(json).value_or(Value());
  std::vector<Value> cells;
  cells.reserve(columns_.size() + 1);
  for (const Column& column : columns_) cells.push_back(column.cell(object));
  cells.insert(cells.begin() + 1, cluster);
  out += R"({"cells":)";
  append_json(out, Value::take_array(cells));
  out += R"(,"object":)";
  rendering.is_item = false;
  rendering.metadata_only = include_ == Include::metadata;
  if (include_ == Include::none) {
    out += "null";
  } else {
    entry.append_to(out, layout, rendering);
  }
  out += '}';
}

void Table::append_whole(std::string& out, const Entry& entry, const Layout& layout,
                         std::string_view cluster, const Rendering& rendering) const {
  out += fmt::format(
      R"({{"kind":"Table","apiVersion":"meta.k8s.io/v1","metadata":{{"resourceVersion":"{}"}},)"
      R"("columnDefinitions":{},"rows":[)",
      rendering.version, definitions_);
  append_row(out, entry, layout, cluster, rendering);
  out += "]}";
}

std::string Table::count_columns() {
  return to_json(Value::array(
      {definition_of({"Cluster"}), definition_of({.name = "Count", .type = "integer"})}));
}

void Table::append_count(std::string& out, std::string_view cluster, std::size_t count) {
  append_json(out, Value::map({{"cells", Value::array({cluster, count})}}));
}

}  // namespace keelson::proxy::fleet
