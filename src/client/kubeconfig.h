#pragma once

#include <map>
#include <string>
#include <string_view>

#include "keelson/client/config.h"

namespace keelson::detail {

// Kubeconfig files, merged. Where two files define a name, the first one's entry is used and the
// other's is ignored. One owner.
class Kubeconfig {
 public:
  // A missing file has the reason "NotFound".
  Result<> add_file(const std::string& path);
  bool has_files() const { return !files_.empty(); }
  // Whether there is no current context, or it leads to no server. A current context that is not
  // defined is a mistake, which select() reports.
  bool selects_no_server() const;
  // Only the entries that the context names are checked. Empty means the current one.
  Result<ClusterConfig> select(std::string_view context) const;

  struct Entry {
    Value fields;
    std::string file;
    // Such as `config.yaml: user "admin"`.
    std::string place;
  };

 private:
  Result<> add_document(const Value& document, const std::string& path);
  Result<> add_entries(const Value& list, const std::string& kind, const std::string& path);
  Result<Entry> find(const std::string& kind, const std::string& name) const;

  std::vector<std::string> files_;
  std::string current_context_;
  // By kind and name.
  std::map<std::pair<std::string, std::string>, Entry> entries_;
};

}  // namespace keelson::detail
