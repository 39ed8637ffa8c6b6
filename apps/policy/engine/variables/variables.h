#pragma once

#include <deque>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "keelson/expr/jmespath.h"

#include "apps/policy/engine/evaluation.h"
#include "apps/policy/engine/variables/template.h"

namespace keelson::policy {

class ContextEntry;

// What one run of a rule can name in its expressions. Nothing is worked out before it is read.
// One thread.
class Variables : private jmespath::Root {
 public:
  // Forgets, when dropped, the names that were added since it was made.
  class Block {
   public:
    explicit Block(Variables& variables) : owner_(variables), size_(variables.bindings_.size()) {}
    Block(const Block&) = delete;
    Block& operator=(const Block&) = delete;
    ~Block();

   private:
    Variables& owner_;
    std::size_t size_;
  };

  // Counts how deeply variables are defined by one another.
  class DepthGuard {
   public:
    explicit DepthGuard(Variables& variables) : owner_(variables) { ++owner_.depth_; }
    DepthGuard(const DepthGuard&) = delete;
    DepthGuard& operator=(const DepthGuard&) = delete;
    ~DepthGuard() { --owner_.depth_; }
    Result<> check() const;

   private:
    Variables& owner_;
  };

  // `object` stands for the request's own, which earlier rules may have mutated.
  Variables(Evaluation& evaluation, const Request& request, Value object);

  Evaluation& evaluation() { return evaluation_; }
  const Request& request() const { return request_; }
  const Value& object() const { return object_; }
  // Entries that have been read keep their values.
  void set_object(Value object);
  bool is_deletion() const { return request_.operation == Operation::remove; }

  // The entries must outlive their Block.
  void declare(std::span<const ContextEntry> entries);
  void bind(std::string name, Value value, bool untrusted);
  void bind_element(const Value& element, std::size_t index, std::size_t nesting, bool untrusted);

  // Over the variables, or else over `document`.
  Result<Value> query(const jmespath::Expression& expression, const Value* document = nullptr);

  // Counts the reads of data that the policy's author did not write. Comparing it before and after
  // an expression tells whether the result is untrusted.
  std::size_t untrusted_reads() const { return untrusted_reads_; }
  void count_foreign_read() { ++untrusted_reads_; }
  // The pieces of a string in the value of a variable that has been read, if the policy wrote any
  // of them.
  std::optional<Text::Pieces> trace(std::string_view name, std::string_view wanted);

  // nullptr when there is no such variable.
  Result<const Value*> find(std::string_view name) override;

 private:
  struct Binding {
    std::string name;
    // Null for a plain value.
    const ContextEntry* entry = nullptr;
    std::optional<Result<Value>> value;
    bool untrusted = false;
    bool loading = false;
    // Its value depends on an `element` or a `target` that was bound later, so it is discarded when
    // that is.
    bool transient = false;
  };

  Result<Value> whole() override;
  // For image_normalize().
  const void* context() const override { return evaluation_.environment().configuration; }
  Result<const Value*> read(std::size_t index);
  Result<const Value*> read_built_in(std::string_view name);
  Result<Value> built_in(std::string_view name) const;

  Evaluation& evaluation_;
  const Request& request_;
  Value object_;
  // From a values file.
  Value given_;
  // A deque, because expressions keep pointers to the values.
  std::deque<Binding> bindings_;
  // An entry that is loading can load only those declared before it.
  std::optional<std::size_t> loading_;
  // request, images, serviceAccountName and serviceAccountNamespace.
  std::array<std::optional<Value>, 4> built_ins_;
  std::size_t untrusted_reads_ = 0;
  std::size_t depth_ = 0;
};

}  // namespace keelson::policy
