#pragma once

#include <string>
#include <vector>

#include "keelson/api/selector.h"

#include "apps/proxy/store/entry.h"

namespace keelson::proxy {

// The part of a resource that an index can find. An empty field matches any value. A plain value.
struct Range {
  bool is_everything() const { return ns.empty() && name.empty() && node.empty(); }
  // Whether it holds one object at most.
  bool names_one(const Layout& layout) const {
    return !name.empty() && (!ns.empty() || !layout.resource().namespaced);
  }
  friend auto operator<=>(const Range&, const Range&) = default;

  std::string ns;
  std::string name;
  std::string node;
};

// What a list or a watch asks for. Immutable: any thread. The default selects everything.
class Selection {
 public:
  Selection() = default;
  // It fails for a field that the layout does not know, though the server may.
  static Result<Selection> make(const Layout& layout, std::string_view ns, LabelSelector labels,
                                const FieldSelector& fields);
  // Every object of the range.
  static Selection of(const Layout& layout, Range range);

  bool matches(const Entry& entry) const;
  // Every object that matches is within this range.
  const Range& range() const { return range_; }
  const LabelSelector& labels() const { return labels_; }
  // The selectors as a URL's query. With the range's namespace, it asks the server for the same.
  std::string query() const;
  bool is_everything() const { return range_.ns.empty() && !has_selectors(); }
  bool has_selectors() const { return !labels_.requirements().empty() || !tests_.empty(); }

 private:
  static constexpr std::size_t kName = -1U;
  static constexpr std::size_t kNamespace = -2U;
  struct Test {
    // The index of a field in the Layout, or kName or kNamespace.
    std::size_t field = 0;
    bool equal = true;
    std::string text;
  };

  Range range_;
  LabelSelector labels_;
  FieldSelector fields_;
  std::vector<Test> tests_;
};

}  // namespace keelson::proxy
