#include "apps/proxy/store/selection.h"

#include <algorithm>

#include "keelson/api/names.h"
#include "keelson/http/url.h"

namespace keelson::proxy {

Result<Selection> Selection::make(const Layout& layout, std::string_view ns, LabelSelector labels,
                                  const FieldSelector& fields) {
  Selection selection;
  selection.range_.ns = ns;
  selection.labels_ = std::move(labels);
  selection.fields_ = fields;
  for (const auto& [name, equal, text] : fields.requirements()) {
    std::optional<std::size_t> field = layout.find_field(name);
    if (name == "metadata.name") field = kName;
    if (name == "metadata.namespace" && layout.resource().namespaced) field = kNamespace;
    if (!field) return fail("field label not supported: {}", name);
    selection.tests_.push_back({*field, equal, text});
    if (!equal || !is_path_segment(text)) continue;
    if (field == kName) selection.range_.name = text;
    if (field == kNamespace && ns.empty()) selection.range_.ns = text;
    if (field == layout.node_field()) selection.range_.node = text;
  }
  return selection;
}

Selection Selection::of(const Layout& layout, Range range) {
  Selection selection;
  std::vector<FieldSelector::Requirement> fields;
  if (!range.name.empty()) {
    selection.tests_.push_back({kName, true, range.name});
    fields.push_back({"metadata.name", true, range.name});
  }
  if (const auto node = layout.node_field(); node && !range.node.empty()) {
    selection.tests_.push_back({*node, true, range.node});
    fields.push_back({"spec.nodeName", true, range.node});
  }
  selection.fields_ = FieldSelector(std::move(fields));
  selection.range_ = std::move(range);
  return selection;
}

std::string Selection::query() const {
  return fmt::format("fieldSelector={}&labelSelector={}", http::escape(fields_.text()),
                     http::escape(labels_.text()));
}

bool Selection::matches(const Entry& entry) const {
  if (!range_.ns.empty() && entry.key().ns() != range_.ns) return false;
  const auto holds = [&](const Test& test) {
    if (test.field == kName) return (entry.key().name() == test.text) == test.equal;
    if (test.field == kNamespace) return (entry.key().ns() == test.text) == test.equal;
    return (entry.field(test.field) == test.text) == test.equal;
  };
  return std::ranges::all_of(tests_, holds) && labels_.matches(entry.labels());
}

}  // namespace keelson::proxy
