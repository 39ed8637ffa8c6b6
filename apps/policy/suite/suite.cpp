#include "apps/policy/suite/suite.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <set>

#include "keelson/base/text.h"

#include "apps/policy/engine/functions/functions.h"

namespace keelson::policy {
namespace {

constexpr auto kSuiteShapes = std::to_array<Shape>({
    {"test",
     "apiVersion:text kind:text metadata:map name:text policies:[text]! resources:[text] "
     "targetResources:[text] exceptions:[text] variables:text values:map userinfo:text "
     "results:[result] checks:[check] clusterResources:[text] "
     "apiCallResponses:[response] globalContextEntries:[entry] paramResources:[text] "
     "context:text jsonPayload:text jsonPayloads:[text] "
     "httpPayloads:unsupported envoyPayloads:unsupported"},
    {"result",
     "policy:text! rule:text kind:text resources:[text] resourceSpecs:[spec] "
     "result:pass|fail|warn|error|skip operation:CREATE|UPDATE|DELETE patchedResources:text "
     "generatedResource:text generatedResources:[text] cloneSourceResource:text "
     "failOnMissingResources:flag +older"},
    {"older", "status:pass|fail|warn|error|skip resource:text namespace:text patchedResource:text"},
    {"spec", "group:text version:text kind:text namespace:text subresource:text name:text"},
    {"check", "match:selection assert:any error:any"},
    {"selection", "resource:any policy:any rule:any"},
    {"response", "url:text urlPath:text method:text response:answer!"},
    {"answer", "statusCode:number body:any"},
    {"entry",
     "name:text! data:any resources:[map] resourceFiles:[text] fieldPath:text "
     "projections:[projection]"},
    {"projection", "name:text! path:text!"},
});

std::vector<std::string> paths_in(const Suite& suite, const Value& list) {
  std::vector<std::string> paths;
  std::set<std::string> seen;
  for (const Value& item : list.items()) {
    std::string path = suite.path(item.as_string());
    if (seen.insert(path).second) paths.push_back(std::move(path));
  }
  return paths;
}

// As in Kyverno, a missing file of resources does not stop the test.
Result<> add_resources(Suite& suite, const Value& list, std::vector<Value>& resources) {
  for (const std::string& path : paths_in(suite, list)) {
    Result<std::vector<Value>> loaded = load_resources({&path, 1});
    if (loaded) {
      std::ranges::move(*loaded, std::back_inserter(resources));
    } else if (loaded.error().reason() == "NotFound") {
      suite.warnings.push_back(loaded.error().message());
    } else {
      return loaded.error();
    }
  }
  return {};
}

void drop_duplicates(Suite& suite) {
  std::set<std::string> seen;
  std::erase_if(suite.resources, [&](const Value& resource) {
    if (seen.insert(identity_of(resource)).second) return false;
    suite.warnings.push_back(identity_of(resource) + " is given twice; the first counts");
    return true;
  });
}

Result<> load_offline_evaluation(Suite& suite) {
  const Value& test = suite.test.value;
  KEELSON_CHECK(suite.offline.load_exceptions(paths_in(suite, test["exceptions"])));
  if (!test["values"].is_null()) {
    auto values = ValuesFile::parse(Field(test)["values"]);
    if (!values) return suite.test.locate(values.error());
    suite.offline.values = *std::move(values);
  } else if (const auto file = test["variables"].as_string(); !file.empty()) {
    KEELSON_TRY(suite.offline.values, ValuesFile::load(suite.path(file)));
  }
  const auto user = test["userinfo"].as_string();
  if (!user.empty()) {
    KEELSON_TRY(suite.offline.requester, load_requester(suite.path(user)));
  }
  return suite.offline.load_policies(paths_in(suite, test["policies"]));
}

Result<Value> project(const Value& data, std::string_view path) {
  if (path.empty()) return data;
  KEELSON_TRY(const jmespath::Expression expression, compile_jmespath(path));
  return expression.evaluate(data);
}

Result<> add_global_entry(Suite& suite, const Value& entry) {
  Value data = entry["data"];
  if (data.is_null()) {
    KEELSON_TRY(auto objects, load_resources(paths_in(suite, entry["resourceFiles"])));
    std::ranges::copy(entry["resources"].items(), std::back_inserter(objects));
    data = Value::take_array(objects);
  }
  KEELSON_TRY(data, project(data, entry["fieldPath"].as_string()));
  const std::string_view name = entry["name"].as_string();
  Value& entries = suite.cluster.global_entries;
  entries = entries.with(name, data);
  for (const Value& projection : entry["projections"].items()) {
    KEELSON_TRY(const Value part, project(data, projection["path"].as_string()));
    entries = entries.with(fmt::format("{}.{}", name, projection["name"].as_string()), part);
  }
  return {};
}

Result<> load_cluster(Suite& suite, const ContextFile& context) {
  const Value& test = suite.test.value;
  const bool has_context = !test["context"].as_string().empty();
  // A test that says what the cluster holds does not mean its own resources too.
  std::vector<Value> objects = context.objects;
  if (has_context) {
    suite.clone_sources = objects;
  } else if (test["paramResources"].size() == 0) {
    objects = suite.resources;
  }
  KEELSON_CHECK(add_resources(suite, test["paramResources"], objects));
  KEELSON_CHECK(add_resources(suite, test["targetResources"], objects));
  KEELSON_TRY(const auto holders, load_documents(paths_in(suite, test["clusterResources"])));
  for (const Document& holder : holders) {
    KEELSON_CHECK(suite.offline.load_crds(paths_in(suite, holder.value.at({"spec", "crds"}))));
    for (const Value& object : holder.value.at({"spec", "resources"}).items()) {
      objects.push_back(with_defaults(object));
      suite.clone_sources.push_back(objects.back());
    }
  }
  suite.cluster = {.objects = Value::take_array(objects),
                   .namespaces = suite.offline.values.namespaces(),
                   .is_whole = !holders.empty() || has_context,
                   .responses = test["apiCallResponses"],
                   .images = context.images};
  for (const Value& entry : test["globalContextEntries"].items()) {
    KEELSON_CHECK(add_global_entry(suite, entry));
  }
  std::vector<Value> sources;
  for (const Value& result : test["results"].items()) {
    const Value& file = result["cloneSourceResource"];
    if (!file.as_string().empty()) sources.push_back(file);
  }
  return add_resources(suite, Value::take_array(sources), suite.clone_sources);
}

Result<> load_payloads(Suite& suite) {
  const Value files = suite.test.value["jsonPayloads"].appended(suite.test.value["jsonPayload"]);
  for (const Value& file : files.items()) {
    if (file.as_string().empty()) continue;
    KEELSON_TRY(const Value payload, load_payload(suite.path(file.as_string())));
    suite.payloads = suite.payloads.with(file.as_string(), payload);
  }
  return {};
}

// Drops flags such as isMutatingPolicy. They add nothing to the policy's kind, and Kyverno accepts
// them in upper or lower case.
Value without_kind_flags(const Value& test) {
  std::vector<Value> results;
  for (const Value& written : test["results"].items()) {
    Value& result = results.emplace_back(written);
    for (const Member& member : written.members()) {
      const std::string key = to_lower(member.name());
      if (key.starts_with("is") && key.ends_with("policy")) result = result.without(member.name());
    }
  }
  return test["results"].is_array() ? test.with("results", Value::take_array(results)) : test;
}

}  // namespace

std::string Suite::path(std::string_view relative) const {
  if (relative.contains("://")) return std::string(relative);
  return (std::filesystem::path(test.file->name).parent_path() / relative).lexically_normal();
}

Result<Suite> Suite::load(const Document& written, bool kyverno_compat) {
  const Document test{respelled(written.value, "test", kSuiteShapes), written.file, written.line};
  const Field root(without_kind_flags(test.value));
  if (const auto checked = check_shape(root, "test", kSuiteShapes); !checked) {
    return test.locate(checked.error());
  }
  for (const Field& result : root["results"].items()) {
    if (!result["result"] && !result["status"]) return test.locate(result.fault("needs a result"));
  }
  Suite suite{.test = test, .name = (root["name"] ? root : root["metadata"])["name"].text()};
  const std::string_view file = test.value["context"].as_string();
  KEELSON_TRY(const ContextFile context, load_context(file.empty() ? "" : suite.path(file)));
  suite.offline.kyverno_compat = kyverno_compat;
  KEELSON_CHECK(load_offline_evaluation(suite));
  KEELSON_CHECK(add_resources(suite, test.value["resources"], suite.resources));
  drop_duplicates(suite);
  for (const Value& resource : suite.resources) {
    if (const auto typo = misspelt_kind(resource)) suite.warnings.push_back(typo->message());
  }
  KEELSON_CHECK(load_payloads(suite));
  KEELSON_CHECK(load_cluster(suite, context));
  return suite;
}

Result<std::vector<std::string>> find_test_files(std::span<const std::string> paths,
                                                 std::string_view file_name) {
  std::vector<std::string> files;
  for (const std::string& path : paths) {
    if (path.contains("://"))
      return fail("{}: repositories are not supported; clone it first", path);
    std::error_code error;
    if (std::filesystem::is_regular_file(path, error)) {
      files.push_back(path);
      continue;
    }
    std::set<std::string> found;
    for (std::filesystem::recursive_directory_iterator entry(path, error), end;
         !error && entry != end; entry.increment(error)) {
      if (entry->path().filename() == file_name) found.insert(entry->path());
    }
    if (error) return fail("cannot read {}: {}", path, error.message());
    files.insert(files.end(), found.begin(), found.end());
  }
  return files;
}

}  // namespace keelson::policy
