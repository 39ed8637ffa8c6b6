#pragma once

#include <memory>
#include <string>
#include <vector>

#include "keelson/async/task.h"

#include "apps/policy/apply/findings.h"
#include "apps/policy/offline/file_cluster.h"

namespace keelson::policy {

// One run of `apply`. Any thread, once it is filled in.
struct Job {
  OfflineEvaluation offline;
  Presentation presentation;
  ClusterFiles cluster;

  void record(const ResourceResult& evaluated, Findings& findings) const;
};

using InputFiles = std::vector<std::shared_ptr<const InputFile>>;

// Parses and evaluates on every core. The findings are in the order of the files.
Task<Result<Findings>> evaluate_files(std::shared_ptr<const Job> job, InputFiles files);

// Which of a cluster's objects to evaluate.
struct ClusterScan {
  std::string kubeconfig;
  std::string context;
  // Empty for all.
  std::string ns;
  std::vector<std::string> names;
  bool only_cluster_scoped = false;
  // When there are any, these are evaluated instead, and the cluster only answers their lookups.
  std::vector<Value> resources;
};

// It only reads the cluster.
Task<Result<Findings>> evaluate_cluster(std::shared_ptr<const Job> job, ClusterScan scan);

}  // namespace keelson::policy
