#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "keelson/api/selector.h"
#include "keelson/base/time.h"

#include "apps/proxy/store/entry.h"

namespace keelson::proxy::fleet {

inline constexpr std::string_view kSearchPrefix = "search.keelson.dev/";

// What a request asks beyond an API server's selectors. A plain value.
class Search {
 public:
  struct SortKey {
    // A field path, or "cluster".
    std::string path;
    bool is_descending = false;
  };
  // What an object's controller must be. An OwnerFilter tests it, and wants_body() does not.
  struct Controller {
    bool is_given() const { return !uid.empty() || !name.empty(); }

    std::string uid;
    std::string name;
    // Such as "deployments.apps".
    std::string resource;
    // 0 for the object's own controller, 1 for that one's, and so on.
    std::size_t seniority = 0;
  };

  // Whether a selector has a search term of keelson's or of Clusterpedia's.
  static bool has_terms(std::string_view selector);
  // Takes those terms out of a label selector.
  static Result<Search> take_from(std::string& labels, Timestamp present);
  // Takes the fields that the layout does not know out of a field selector.
  Result<> take_from(FieldSelector& fields, const Layout& layout);

  bool wants_cluster(std::string_view name) const;
  bool wants_namespace(std::string_view ns) const;
  bool wants_name(std::string_view name) const;
  // Whether wants_body() or `controller` has anything to test.
  bool reads_bodies() const;
  bool wants_body(std::string_view json) const;
  // The clusters that it names.
  std::vector<std::string> named_clusters() const;
  // The result is not a plain run of objects in key order, and so has no PageToken.
  bool reshapes() const { return !order.empty() || limit > 0 || counts || pages_by_offset; }

  // The first key counts most.
  std::vector<SortKey> order;
  std::size_t limit = 0;
  std::size_t offset = 0;
  // A continue token is the next page's offset, as in Clusterpedia.
  bool pages_by_offset = false;
  // Whether to give such a token, if the search says.
  std::optional<bool> continues;
  bool counts_remaining = false;
  bool counts = false;
  Controller controller;
  // Members that do not answer are left out.
  bool is_partial = false;

 private:
  struct Term {
    static Result<Term> parse(std::string_view text);

    std::string key;
    bool is_negated = false;
    std::vector<std::string> values;
  };

  static bool all_hold(const std::vector<Term>& terms, std::string_view text);
  Result<> add(Term term, Timestamp present);
  Result<> set(std::string_view key, const std::string& text, Timestamp present);
  Result<> add_clusterpedia(Term term);
  Result<> set_clusterpedia(std::string_view key, const std::string& text);
  Result<> set_controller(std::string_view key, const std::string& text);
  void bound_creation(bool is_earliest, Timestamp moment);

  // What order-by and order say, until every term is read.
  SortKey own_order_;
  std::vector<Term> clusters_;
  std::vector<Term> namespaces_;
  std::vector<Term> whole_names_;
  // The values of these terms are parts of names.
  std::vector<Term> names_;
  std::vector<Term> owners_;
  // The keys of these terms are field paths.
  std::vector<Term> fields_;
  std::optional<Timestamp> created_after_;
  std::optional<Timestamp> created_before_;
};

}  // namespace keelson::proxy::fleet
