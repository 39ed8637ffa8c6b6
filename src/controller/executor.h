#pragma once

#include <optional>
#include <string>
#include <vector>

#include "src/controller/shared_state.h"

namespace keelson::controller {

// Carries out one plan for one key.
class Executor {
 public:
  // `subject` is the object that the key names, if there is one.
  Executor(SharedState* shared, const Controller* controller, Work* work,
           std::optional<Object> subject)
      : shared_(shared), controller_(controller), work_(work), subject_(std::move(subject)) {}

  Task<Result<>> carry_out(Plan plan);
  // In place of that, prints what would be written, unless it was the last thing printed.
  void print(const Plan& plan);

  // A watched object was changed, so the key should run again once the cache shows it.
  bool has_changed_something() const { return has_changed_something_; }

 private:
  // An object that this plan has written.
  struct Rewritten {
    Value version_read;
    Object latest;
  };

  Plan conditions_of(const Plan& plan) const;
  const Rewritten* rewritten(const Object& read) const;
  Task<Result<>> perform(Write write);
  Task<Result<std::optional<Object>>> send(Resource resource, Write write, Object current);
  bool is_already_applied(const Source* source, std::size_t hash, const Key& key);
  void expect(const Source& source, const Object& before, const std::optional<Object>& reply);

  SharedState* shared_;
  const Controller* controller_;
  Work* work_;
  std::optional<Object> subject_;
  std::vector<Rewritten> rewritten_;
  std::vector<Applied> applied_;
  bool has_changed_something_ = false;
};

}  // namespace keelson::controller
