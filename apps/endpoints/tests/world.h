#pragma once

#include <map>
#include <string>
#include <vector>

#include "apps/endpoints/settings.h"
#include "apps/endpoints/tests/objects.h"

namespace keelson::endpoints::test {

// Objects in memory, on which one controller's plans for the Service shop/web are carried out.
class World {
 public:
  // `controller` as in --controllers. There is always the Node "a".
  World(std::string controller, const std::vector<Object>& objects, std::int64_t slice_size = 100);

  void put(const Object& object);
  void erase(std::string_view kind, std::string_view name);
  // In the order of their names. Slices are called s1, s2 and so on as they are created.
  std::vector<Object> all(std::string_view kind) const;

  // Carries out one plan, expects the next to have no writes, and gives those of the first, as in
  // "create s2, update s1".
  std::string reconcile();
  // The reasons of that plan's notices.
  const std::string& notices() const { return notices_; }
  // What that plan asked the API server before it wrote, as --dry-run prints it.
  const std::string& checks() const { return checks_; }

 private:
  Plan plan() const;
  std::string carry_out(const Write& write);

  Controller controller_;
  std::map<std::pair<std::string, std::string>, Object> objects_;
  std::string notices_;
  std::string checks_;
  int slices_created_ = 0;
};

// As in "http:8080 | 10.1.0.1 10.1.0.2(unready)", with "; " between subsets.
std::string describe_subsets(const Object& endpoints);
// The same for slices, each starting with its address type.
std::string describe_slices(const World& world);

}  // namespace keelson::endpoints::test
