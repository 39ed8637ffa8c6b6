#pragma once

#include <span>
#include <string>
#include <vector>

#include "apps/policy/offline/file_cluster.h"
#include "apps/policy/offline/files.h"
#include "apps/policy/offline/offline_evaluation.h"

namespace keelson::policy {

// One test of a kyverno-test.yaml, with all that it names.
struct Suite {
  static Result<Suite> load(const Document& written, bool kyverno_compat = false);

  // Of a file that the test names.
  std::string path(std::string_view relative) const;

  Document test;
  std::string name;
  OfflineEvaluation offline;
  std::vector<Value> resources;
  // JSON documents of any shape, by the names of their files.
  Value payloads;
  ClusterFiles cluster;
  // What its results name as cloneSourceResource.
  std::vector<Value> clone_sources;
  std::vector<std::string> warnings;
};

// Every file of that name in the folders, at any depth. A path may also be the file itself.
Result<std::vector<std::string>> find_test_files(std::span<const std::string> paths,
                                                 std::string_view file_name);

}  // namespace keelson::policy
