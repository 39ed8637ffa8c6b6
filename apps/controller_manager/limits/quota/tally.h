#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "keelson/api/quantity.h"
#include "keelson/base/time.h"
#include "keelson/cache/snapshot.h"

namespace keelson::controller_manager::limits {

// Counts the objects of one resource for one quota. It does arithmetic only for those that have
// changed since the last tally, as a namespace may hold thousands. A plain value.
class Tally {
 public:
  struct Count {
    Quantity total;
    // What objects have given up since the last tally, whatever others have taken meanwhile.
    // Nothing when that tally did not count this name.
    std::optional<Quantity> released;
  };

  // `objects` are those within the quota's scopes, in the order of their keys. `last` is the
  // memory() of the last tally, or null.
  Tally(std::vector<Object> objects, Timestamp now, Value last);

  // `name` is from the quota's `hard`.
  Count count(std::string_view name);
  Value memory() const;

 private:
  std::vector<Object> objects_;
  Timestamp now_;
  Value last_;
  std::vector<Change> changes_;
  Value totals_;
};

}  // namespace keelson::controller_manager::limits
