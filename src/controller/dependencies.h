#pragma once

#include <algorithm>
#include <string_view>
#include <vector>

#include "src/controller/work.h"

namespace keelson::controller {

// The controllers that one change matters to, by their queues.
struct Audience {
  static Audience of(const Source& source, const Change& change);

  bool includes(const Queue* queue) const {
    return by_default != (std::ranges::find(exceptions, queue) != exceptions.end());
  }

  bool by_default = true;
  std::vector<const Queue*> exceptions;
};

// Records which keys have read what. Finding those that a change concerns takes time in proportion
// to their number, however many other keys there are.
class Dependencies {
 public:
  void read_object(Work& work, const Source& source, const Key& key, bool at_any_version);
  void read_term(Work& work, Source& source, std::string_view index, std::string_view term);
  void read_list(Work& work, Source& source, std::string_view ns, const LabelSelector& selector);
  void read_input(Work& work, std::size_t input, std::string_view part);
  void forget(Work& work);

  // A key outside the audience is woken only if it read the object at any version.
  void wake(const Source& source, const Change& change, const Audience& audience) const;
  void wake_input(std::size_t input, std::string_view part) const;
  bool is_input_read(std::size_t input, std::string_view part) const;

 private:
  void add(std::uint64_t topic, Dependency dependency);
  // How many keys depend on the topic, counting no further than a handful.
  std::size_t count_of(std::uint64_t topic) const;
  void wake_topic(const Source& source, std::uint64_t topic, const Object& object,
                  const Audience& audience) const;
  void wake_selections(const Source& source, const Object& object, const Audience& audience) const;

  DependencyTable table_;
};

}  // namespace keelson::controller
