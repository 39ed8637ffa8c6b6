#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "keelson/base/result.h"
#include "keelson/value/value.h"

namespace keelson::policy {

// A place in a Pod, and what is there. It points to its parent, which must outlive it, so that a
// path is spelled out only for a violation.
class PodField {
 public:
  // `problem` receives the first value that was read as a type which it does not have.
  PodField(const Value& value, std::string_view name, std::optional<Error>& problem)
      : value_(&value), name_(name), problem_(&problem) {}

  PodField operator[](std::string_view name) const&;
  PodField operator[](std::string_view name) const&& = delete;
  std::vector<PodField> items() const&;
  std::vector<PodField> items() const&& = delete;

  const Value& value() const { return *value_; }
  bool is_set() const { return !value_->is_null(); }
  std::optional<bool> flag() const;
  std::optional<std::int64_t> number() const;
  std::string_view text() const;

  // "spec.containers[0].image".
  std::string path() const;
  // The container that this is in, or nullptr.
  const Value* container() const;

 private:
  bool expect(bool is_right, std::string_view type) const;

  const Value* value_;
  const PodField* parent_ = nullptr;
  // Empty for a list's item.
  std::string_view name_;
  std::size_t index_ = 0;
  std::optional<Error>* problem_;
};

struct Violation {
  std::string field;
  // What is there: a scalar or a list of strings, or null to show nothing.
  Value found;
  bool is_missing = false;
  const Value* container = nullptr;
};

// What the checks read, and where they write. One owner.
class PodInspection {
 public:
  // Both values must outlive it, and the violations too.
  PodInspection(const Value& metadata, const Value& pod_spec, int minor_version);
  PodInspection(const PodInspection&) = delete;
  PodInspection& operator=(const PodInspection&) = delete;
  ~PodInspection() = default;

  void forbid(const PodField& field) { forbid(field, field.value()); }
  void forbid(const PodField& field, Value found);
  void forbid_annotation(const Member& annotation);
  void require(const PodField& field);
  bool has_violations() const { return !violations_.empty(); }
  std::vector<Violation> take_violations() { return std::exchange(violations_, {}); }

  // Whether the standard has reached Kubernetes 1.<minor>.
  bool since(int minor) const { return minor_version_ >= minor; }
  const std::optional<Error>& problem() const { return problem_; }
  const Value& annotations() const { return *annotations_; }
  const PodField& spec() const { return spec_; }
  std::span<const PodField> containers() const { return containers_; }
  // The Pod's securityContext, and then each container's.
  std::span<const PodField> contexts() const { return contexts_; }
  const PodField& pod_context() const { return contexts_.front(); }
  std::span<const PodField> container_contexts() const { return contexts().subspan(1); }

 private:
  std::optional<Error> problem_;
  int minor_version_;
  const Value* annotations_;
  PodField spec_;
  std::array<PodField, 3> container_lists_;
  std::vector<PodField> containers_;
  std::vector<PodField> contexts_;
  std::vector<Violation> violations_;
};

}  // namespace keelson::policy
