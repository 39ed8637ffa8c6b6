#pragma once

#include "keelson/controller/view.h"

namespace keelson {

class View::Backend {
 public:
  virtual ~Backend() = default;

  virtual std::optional<Object> get(const Resource& resource, const Key& key) = 0;
  virtual std::vector<Object> list(const Resource& resource, std::string_view ns,
                                   const LabelSelector& selector) = 0;
  virtual std::vector<Object> find(const Resource& resource, std::string_view index,
                                   std::string_view term) = 0;
  virtual Result<Object> whole(const Object& cached) = 0;
  virtual std::optional<Cache::State> state(const Resource& resource) = 0;
  virtual std::shared_ptr<const void> read_input(const std::shared_ptr<detail::Cell>& input,
                                                 std::string_view part, RevisionOf revision_of) = 0;
  virtual Task<Result<>> execute(Plan plan) = 0;
  virtual const Resource& resource() const = 0;
  virtual Value remembered() const = 0;
  virtual std::optional<Failure> last_failure() const = 0;
  virtual Timestamp time() const = 0;
};

}  // namespace keelson
