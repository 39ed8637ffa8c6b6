#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "keelson/base/result.h"
#include "keelson/value/yaml.h"

// Reads the YAML and JSON files that the commands are given. Any thread.
namespace keelson::policy {

struct InputFile {
  std::string name;
  std::string text;

  YamlSource source() const { return {text, name}; }
};

struct Document {
  Value value;
  std::shared_ptr<const InputFile> file;
  std::size_t line = 1;

  // Puts "file:line: " in front of the error, for the field that the error begins with.
  Error locate(const Error& error) const;
};

// "-" is standard input. A folder gives its .yaml, .yml and .json files at any depth, in the order
// of their names, but for hidden ones.
Result<std::vector<std::shared_ptr<const InputFile>>> read_inputs(
    std::span<const std::string> paths);

// The documents in a part of the file. A List gives its items.
Result<std::vector<Document>> parse_documents(const std::shared_ptr<const InputFile>& file,
                                              const YamlSource& part);
Result<std::vector<Document>> load_documents(std::span<const std::string> paths);
// A file of one document at most.
Result<Document> load_document(const std::string& path);

// As a cluster would hold it: in `default` unless it has a namespace or its kind has none, and with
// empty maps for null labels, annotations and data.
Value with_defaults(const Value& object);
// Puts back the nulls that with_defaults() made empty maps, where they are still empty: to
// `kubectl apply`, a null removes the field.
Value with_nulls_of(const Value& written, Value object);
// The same as with_defaults(), refusing what is not a Kubernetes object.
Result<Value> as_resource(const Document& document);
Result<std::vector<Value>> load_resources(std::span<const std::string> paths);
// A file of kind Context, which stands in for a cluster and for registries.
struct ContextFile {
  std::vector<Value> objects;
  // By reference.
  Value images;
};
// An empty path gives an empty one.
Result<ContextFile> load_context(const std::string& path);
// A JSON or YAML document of any shape.
Result<Value> load_payload(const std::string& path);

// A warning for a kind such as "POD" or "Pod.", which no cluster has and no rule for Pods matches.
std::optional<Error> misspelt_kind(const Value& object);
// Of a built-in kind that has no namespace.
bool is_cluster_scoped(const Value& object);
std::string_view name_of(const Value& object);
std::string_view namespace_of(const Value& object);
// "apiVersion/kind/namespace/name", without the namespace when there is none.
std::string identity_of(const Value& object);

}  // namespace keelson::policy
