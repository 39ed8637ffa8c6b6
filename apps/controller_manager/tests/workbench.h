#pragma once

#include <string>
#include <vector>

#include "keelson/controller/controller.h"

#include "apps/controller_manager/tests/objects.h"

namespace keelson::controller_manager::test {

// One workload in the namespace "shop" and its controller, without a cluster. Plans are carried out
// at once, and a generated name ends in a number that counts up.
class Workbench {
 public:
  Workbench(Controller controller, const Object& workload);

  // Runs the reconciler. Gives its steps, as in "read web, delete Pod web-1, status".
  std::string run();
  // Runs it until it writes nothing. Gives all the steps but "status".
  std::string settle();

  // Adds or replaces it. A new object gets what the API server would give it.
  void put(Object object);
  // By a merge patch in YAML.
  void edit(std::string_view kind, std::string_view name, std::string_view patch);
  void edit(std::string_view patch) { edit(kind_, name_, patch); }
  void set_image(std::string_view image);
  void erase(std::string_view kind, std::string_view name);
  // Makes each Pod that is Pending run, and be ready unless its image is "broken".
  void start_pods();

  const Object& get(std::string_view kind, std::string_view name) const;
  const Object& subject() const { return get(kind_, name_); }
  // In the order of their making.
  std::vector<Object> all(std::string_view kind) const;
  // The reasons of the last plan's Events, apart from those of its writes.
  std::string reasons() const;

  Timestamp now = parse_timestamp("2025-03-01T00:00:00Z").value();
  std::optional<Failure> last_failure;
  // The last one.
  Plan plan;

 private:
  std::string carry_out(const Write& write);

  Controller controller_;
  std::string kind_;
  std::string name_;
  std::vector<Object> objects_;
  Value memory_;
  int uids_ = 0;
  int generated_ = 0;
};

// The workload shop/web of a kind of apps/v1, with the image "v1" and this in its spec.
Object workload_of(std::string_view kind, std::string_view spec);

}  // namespace keelson::controller_manager::test
