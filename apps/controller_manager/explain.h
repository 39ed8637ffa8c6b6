#pragma once

#include <map>
#include <string>
#include <vector>

#include "keelson/controller/plan.h"

namespace keelson::controller_manager {

// Gathers what the controllers decide about one object, and puts it in words. One owner.
class Explanation {
 public:
  Explanation(Resource resource, Key key) : resource_(std::move(resource)), key_(std::move(key)) {}

  // For RuntimeOptions::divert. A later decision for one key replaces the earlier.
  void hear(std::string_view controller, const Resource& resource, const Key& key,
            const Result<Plan>& plan);
  bool empty() const { return lines_.empty(); }
  std::string text() const;

 private:
  Resource resource_;
  Key key_;
  // By the controller, and by the object for which it ran if that is another one.
  std::map<std::string, std::vector<std::string>> lines_;
};

}  // namespace keelson::controller_manager
