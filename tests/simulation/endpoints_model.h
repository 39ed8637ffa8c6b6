#pragma once

#include <set>

#include "tests/simulation/store.h"

namespace keelson::simulation {

// What docs/endpoints.md promises, for IPv4 Services with one port. It shares only names with what
// it checks.
class EndpointsModel {
 public:
  EndpointsModel(Store* store, std::size_t slice_size) : store_(store), slice_size_(slice_size) {}

  Result<> observe(const Commit& commit);
  Result<> check_rest() const;

 private:
  std::vector<Object> pods_of(const Object& service) const;
  std::vector<Object> slices_of(const Key& service, std::string_view manager) const;
  Result<> check_endpoints(const Object& service) const;
  Result<> check_slices(const Object& service) const;
  Result<> check_mirror(const Object& service) const;

  Store* store_;
  std::size_t slice_size_;
  // The names under which a Service has ever had a selector.
  std::set<Key> selecting_;
};

}  // namespace keelson::simulation
