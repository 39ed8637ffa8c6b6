#pragma once

#include <vector>

#include "apps/policy/engine/cluster.h"
#include "apps/policy/offline/image_reader.h"

namespace keelson::policy {

// What files say that a cluster holds. A plain value, and cheap to copy.
struct ClusterFiles {
  // A list, for the targets of mutations and the sources of clones.
  Value objects;
  // From a values file, by name.
  Value namespaces;
  // Whether context entries and namespace selectors read `objects`, too.
  bool is_whole = false;
  // A test's apiCallResponses.
  Value responses;
  // The data of a test's globalContextEntries, by name.
  Value global_entries;
  // A context file's images, by reference.
  Value images;
  Registries registries;
};

class FileCluster : public Cluster {
 public:
  explicit FileCluster(ClusterFiles files) : files_(std::move(files)), images_(files_.registries) {}

  bool offers(Source source) const override;
  Result<Value> get(std::string_view api_version, std::string_view kind, std::string_view ns,
                    std::string_view name) override;
  Result<std::vector<Value>> list(std::string_view api_version, std::string_view kind,
                                  std::string_view ns) override;
  Result<Value> call(const ApiCall& call) override;
  Result<Value> global_entry(std::string_view name) override;
  // The metadata that a context file gives comes before the registry's.
  Result<ImageAnswer> image(const ImageQuery& query) override;
  ImageReader& images() { return images_; }

 private:
  Result<Value> serve(std::string_view url) const;

  ClusterFiles files_;
  ImageReader images_;
};

}  // namespace keelson::policy
