#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "apps/policy/engine/evaluation.h"
#include "apps/policy/offline/files.h"
#include "apps/policy/offline/values_file.h"

// Tries resources against policies as a cluster would, for `test` and `apply`.
namespace keelson::policy {

struct RefusedPolicy {
  std::string name;
  // The error begins with its file and line.
  Error error;
  std::shared_ptr<const InputFile> file;
  std::size_t line = 0;
};

// The policies, exceptions and values, which are the same for every resource. Any thread, once it
// is filled in.
struct OfflineEvaluation {
  // Documents of other kinds are passed over.
  Result<> load_policies(std::span<const std::string> paths);
  Result<> add_policies(std::span<const Document> documents);
  // It warns of documents of other kinds, which add_exceptions() passes over.
  Result<> load_exceptions(std::span<const std::string> paths);
  Result<> add_exceptions(std::span<const Document> documents);
  // These tell a kind's plural and scope, which are otherwise guessed.
  Result<> load_crds(std::span<const std::string> paths);
  void add_kind(const Resource& resource);

  Policies policies;
  std::vector<RefusedPolicy> refused;
  std::vector<std::string> warnings;
  Exceptions exceptions;
  ValuesFile values;
  Requester requester;
  // By group and kind.
  std::map<std::pair<std::string, std::string>, Resource> known_kinds;
  bool explain = false;
  // Set it before adding policies.
  bool kyverno_compat = false;
};

struct ResourceResult {
  Value resource;
  // After every mutation.
  Value mutated;
  // In the order in which they ran, without those that have nothing to say.
  std::vector<PolicyResult> results;
  bool incomplete = false;
  // Where the resource was read, if that was a file.
  std::shared_ptr<const InputFile> file;
  std::size_t line = 0;
};

struct OfflineContext {
  Cluster& cluster;
  // What generate rules read.
  Cluster& sources;
  // In place of the one that the values name.
  std::optional<Operation> operation = {};
};

// Mutates, verifies images, validates, generates, and then sees what would be deleted.
ResourceResult evaluate_resource(const OfflineEvaluation& offline, const Value& resource,
                                 const OfflineContext& context);

// The same for a JSON document of any shape, which results call by this name.
ResourceResult evaluate_payload(const OfflineEvaluation& offline, const Value& payload,
                                std::string_view name, Cluster& cluster);

// The --explain text of a result, indented under the resource and each policy.
std::string explanation_of(const ResourceResult& evaluated);

}  // namespace keelson::policy
