#pragma once

#include <string_view>

#include "apps/policy/engine/cluster.h"

namespace keelson::policy {

// Whether the text can stand in a URL's path as it is, like the name of a namespace or a group.
bool is_path_step(std::string_view text);

// The cluster as one policy sees it. A namespaced policy reads only inside its namespace; anything
// else has the reason "Forbidden". One thread.
class ConfinedCluster : public Cluster {
 public:
  // Both must outlive it. An empty `ns` confines nothing.
  ConfinedCluster(Cluster& cluster, std::string_view ns) : cluster_(cluster), ns_(ns) {}

  bool offers(Source source) const override { return cluster_.offers(source); }
  Result<Value> get(std::string_view api_version, std::string_view kind, std::string_view ns,
                    std::string_view name) override;
  Result<std::vector<Value>> list(std::string_view api_version, std::string_view kind,
                                  std::string_view ns) override {
    return select(api_version, kind, ns, {});
  }
  Result<std::vector<Value>> select(std::string_view api_version, std::string_view kind,
                                    std::string_view ns, const LabelSelector& labels) override;
  Result<Value> call(const ApiCall& call) override;
  Result<Value> global_entry(std::string_view name) override;
  Result<ImageAnswer> image(const ImageQuery& query) override;

  // The Namespace object that a request is in, which every policy may see.
  Result<Value> get_namespace(std::string_view name);
  // The APIResourceList of a group's version, which every policy may see.
  Result<Value> discover(std::string_view group, std::string_view version);
  // Whether the policy may read or write an object of this kind there.
  Result<> check_reach(std::string_view api_version, std::string_view kind,
                       std::string_view ns) const;
  // Some answer had the reason kNotLoaded.
  bool was_incomplete() const { return incomplete_; }

 private:
  template <class T>
  Result<T> noted(Result<T> answer);
  Error out_of_reach(std::string_view what) const;

  Cluster& cluster_;
  std::string_view ns_;
  bool incomplete_ = false;
};

}  // namespace keelson::policy
