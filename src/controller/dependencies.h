#pragma once

#include <string_view>

#include "src/controller/work.h"

namespace keelson::controller {

// Who read what. Finding the keys that a change concerns costs what it finds, whatever the number
// of other keys.
class Dependencies {
 public:
  void read_object(Work& work, const Source& source, const Key& key, bool at_any_version);
  void read_term(Work& work, Source& source, std::string_view index, std::string_view term);
  void read_list(Work& work, Source& source, std::string_view ns, const LabelSelector& selector);
  void forget(Work& work);

  // Unless `is_material`, only the resourceVersion changed.
  void wake(const Source& source, const Change& change, bool is_material) const;

 private:
  void add(std::uint64_t topic, Dependency dependency);
  std::size_t crowd(std::uint64_t topic) const;
  void wake_topic(const Source& source, std::uint64_t topic, const Object& object,
                  bool is_material = true) const;
  void wake_selections(const Source& source, const Object& object) const;

  DependencyTable table_;
};

}  // namespace keelson::controller
