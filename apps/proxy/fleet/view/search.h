#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "keelson/api/selector.h"
#include "keelson/base/time.h"

#include "apps/proxy/store/entry.h"

namespace keelson::proxy::fleet {

// What a request asks beyond an API server's selectors. A plain value.
class Search {
 public:
  // Takes its terms, whose keys begin with "search.keelson.dev/", out of a label selector.
  static Result<Search> take_from(std::string& labels, Timestamp present);
  // Takes the fields that the layout does not know out of a field selector.
  Result<> take_from(FieldSelector& fields, const Layout& layout);

  bool wants_cluster(std::string_view name) const;
  bool wants_name(std::string_view name) const;
  // Whether wants_body() has anything to test.
  bool reads_bodies() const;
  bool wants_body(std::string_view json) const;
  // The clusters that it names.
  std::vector<std::string> named_clusters() const;
  // The result is not a plain run of objects in key order, and so has no pages.
  bool reshapes() const { return !order_by.empty() || limit > 0 || counts; }

  // A field path, or "cluster".
  std::string order_by;
  bool is_descending = false;
  std::size_t limit = 0;
  bool counts = false;
  // Members that do not answer are left out.
  bool is_partial = false;

 private:
  struct Term {
    static Result<Term> parse(std::string_view text);

    std::string key;
    bool is_negated = false;
    std::vector<std::string> values;
  };

  Result<> add(Term term, Timestamp present);
  Result<> set(std::string_view key, const std::string& text, Timestamp present);

  std::vector<Term> clusters_;
  std::vector<Term> names_;
  std::vector<Term> owners_;
  // The keys of these terms are field paths.
  std::vector<Term> fields_;
  std::optional<Timestamp> created_after_;
  std::optional<Timestamp> created_before_;
};

}  // namespace keelson::proxy::fleet
