#pragma once

#include <map>
#include <memory>
#include <string>

#include "keelson/async/scope.h"

#include "src/controller/dependencies.h"

namespace keelson::controller {

// Follows the published values that reconcilers have read, and wakes their keys.
class Inputs {
 public:
  explicit Inputs(Dependencies* dependencies) : dependencies_(dependencies) {}

  // Without `revision_of`, the key depends on the whole value.
  std::shared_ptr<const void> read(Work& work, const std::shared_ptr<detail::Cell>& cell,
                                   std::string_view part, View::RevisionOf revision_of);
  // Stops following the values that no key depends on any more.
  void drop_unread();

 private:
  struct Input {
    std::size_t id = 0;
    std::shared_ptr<detail::Cell> cell;
    // The version that the revisions are of.
    std::shared_ptr<const void> value;
    View::RevisionOf revision_of = nullptr;
    std::map<std::string, std::size_t, std::less<>> revisions;
    Scope following;
  };

  Task<> follow(Input* input);
  void refresh(Input& input);

  Dependencies* dependencies_;
  std::map<const detail::Cell*, Input> inputs_;
  std::size_t last_id_ = 0;
};

}  // namespace keelson::controller
