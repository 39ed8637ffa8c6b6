#pragma once

#include <utility>
#include <vector>

#include "keelson/async/loop.h"

#include "src/controller/executor.h"
#include "src/controller/view_backend.h"

namespace keelson::controller {

// The view of one run: it reads the caches, and remembers what it read.
class TrackedView final : public View::Backend {
 public:
  struct Outcome {
    // Something was read that is not known, so what was decided is void.
    bool is_incomplete = false;
    // The whole objects that were given, and those to fetch.
    std::vector<Object> whole_objects;
    std::vector<std::pair<const Source*, Object>> missing;
    // What View::execute() was asked to do while plans are diverted.
    Plan diverted;
  };

  // Without `work`, as for a trigger, nothing is remembered. `source` is that of the key, if it has
  // one, and only an AsyncReconciler has an `executor`.
  TrackedView(SharedState* shared, Work* work, const Source* source, Executor* executor = nullptr)
      : shared_(shared), work_(work), source_(source), executor_(executor) {}

  std::optional<Object> get(const Resource& resource, const Key& key) override;
  std::vector<Object> list(const Resource& resource, std::string_view ns,
                           const LabelSelector& selector) override;
  std::vector<Object> find(const Resource& resource, std::string_view index,
                           std::string_view term) override;
  Result<Object> whole(const Object& cached) override;
  std::optional<Cache::State> state(const Resource& resource) override;
  std::shared_ptr<const void> read_input(const std::shared_ptr<detail::Cell>& input,
                                         std::string_view part,
                                         View::RevisionOf revision_of) override;
  Task<Result<>> execute(Plan plan) override;
  const Resource& resource() const override;
  Value remembered() const override;
  std::optional<Failure> last_failure() const override;
  Timestamp time() const override { return open().time(); }

  Outcome close();

 private:
  SharedState& open() const;
  bool depend_on(const Source& source);
  Source& read(const Resource& resource);
  void misuse(Source& source, std::string_view what);

  OwnerThread owner_;
  SharedState* shared_;
  Work* work_;
  const Source* source_;
  Executor* executor_;
  Outcome outcome_;
};

}  // namespace keelson::controller
