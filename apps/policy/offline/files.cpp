#include "apps/policy/offline/files.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <filesystem>
#include <optional>

#include "keelson/api/schema.h"
#include "keelson/base/file.h"
#include "keelson/base/text.h"
#include "keelson/expr/strings.h"

#include "apps/policy/engine/field.h"
#include "apps/policy/engine/kyverno_refusal.h"
#include "apps/policy/engine/policy.h"

namespace keelson::policy {
namespace {

namespace fs = std::filesystem;

Result<std::vector<std::string>> files_under(const std::string& path) {
  std::error_code error;
  if (path == "-" || !fs::is_directory(path, error)) return std::vector{path};
  std::vector<std::string> files;
  for (fs::recursive_directory_iterator entry(path, error), end; !error && entry != end;
       entry.increment(error)) {
    const fs::path extension = entry->path().extension();
    if (entry->path().filename().string().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (extension == ".yaml" || extension == ".yml" || extension == ".json") {
      if (std::error_code ignored; !entry->is_directory(ignored)) files.push_back(entry->path());
    }
  }
  if (error) return fail("cannot read {}: {}", path, error.message());
  std::ranges::sort(files);
  return files;
}

void add_document(Document document, std::vector<Document>& documents) {
  const Value& value = document.value;
  const std::string_view kind = value["kind"].as_string();
  const bool is_list = kind.ends_with("List") && value.contains("items");
  if (!is_list && !value.is_array()) {
    documents.push_back(std::move(document));
    return;
  }
  for (Value item : (is_list ? value["items"] : value).items()) {
    // The API server leaves the kind out of the items of a PodList.
    if (is_list && kind != "List" && item.is_map() && !item.contains("kind")) {
      item = item.with("kind", kind.substr(0, kind.size() - 4))
                 .with("apiVersion", value["apiVersion"]);
    }
    add_document({std::move(item), document.file, document.line}, documents);
  }
}

bool is_null_map(const Member& member) {
  static constexpr std::array<std::string_view, 6> kMaps = {"annotations",  "labels", "matchLabels",
                                                            "nodeSelector", "data",   "stringData"};
  return member.value.is_null() && std::ranges::count(kMaps, member.name()) > 0;
}

bool holds_null_map(const Value& value) {
  return std::ranges::any_of(value.items(), holds_null_map) ||
         std::ranges::any_of(value.members(), [](const Member& member) {
           return is_null_map(member) || holds_null_map(member.value);
         });
}

Value fill_null_maps(const Value& value) {
  if (!holds_null_map(value)) return value;
  std::vector<Value> items;
  for (const Value& item : value.items()) items.push_back(fill_null_maps(item));
  std::vector<Member> members;
  for (const Member& member : value.members()) {
    members.push_back(
        {member.key, is_null_map(member) ? Value::map() : fill_null_maps(member.value)});
  }
  return value.is_array() ? Value::take_array(items) : Value::take_map(members);
}

// Rewrites an error "field: line:column: cause" to have the file's line and column in place of the
// expression's. The place can be found because YAML adds quotes, escapes and indentation, but keeps
// the characters in order.
std::optional<Error> locate_in_expression(const Document& document, std::size_t line,
                                          const Error& error) {
  const std::vector<std::string> path = fault_path(error);
  Value field = document.value;
  for (const std::string& step : path) {
    const auto index = static_cast<std::size_t>(parse_integer(step).value_or(0));
    field = field.is_array() ? field[index] : field[step];
  }
  const std::string_view text = document.file->text;
  std::size_t at = 0;
  for (std::size_t i = 1; i < line; ++i) at = text.find('\n', at) + 1;
  const std::size_t key = text.substr(0, text.find('\n', at)).find(path.back(), at);
  if (key != std::string_view::npos) at = text.find_first_not_of(" \t", text.find(':', key) + 1);
  if (at < text.size() && (text[at] == '|' || text[at] == '>')) at = text.find('\n', at);
  for (const char c : field.as_string().substr(0, static_cast<std::size_t>(error.code()) + 1)) {
    if (static_cast<unsigned char>(c) <= ' ' || at > text.size()) continue;
    at = text.find(c, at);
    if (at != std::string_view::npos) ++at;
  }
  if (at > text.size() || at == 0 || !field.is_string()) return std::nullopt;
  const std::string_view before = text.substr(0, at - 1);
  const std::string& message = error.message();
  const std::size_t position = message.find(": ");
  return Error(
      fmt::format("{}:{}:{}: {}{}", document.file->name, std::ranges::count(before, '\n') + 1,
                  expr::count_characters(before.substr(before.rfind('\n') + 1)) + 1,
                  message.substr(0, position), message.substr(message.find(": ", position + 1))),
      error.reason());
}

}  // namespace

Error Document::locate(const Error& error) const {
  const std::size_t at = find_yaml_line(file->source(), line, fault_path(error));
  if (error.reason() == kBadExpression ||
      (error.reason() == kKyvernoRefuses && error.message().ends_with(" ^"))) {
    if (auto located = locate_in_expression(*this, at, error)) return *std::move(located);
  }
  return error.within(fmt::format("{}:{}", file->name, at));
}

Result<std::vector<std::shared_ptr<const InputFile>>> read_inputs(
    std::span<const std::string> paths) {
  std::vector<std::shared_ptr<const InputFile>> inputs;
  for (const std::string& path : paths) {
    if (path.contains("://")) return fail("{}: URLs are not supported; download it first", path);
    KEELSON_TRY(const std::vector<std::string> files, files_under(path));
    for (const std::string& file : files) {
      const bool piped = file == "-";
      KEELSON_TRY(std::string text, read_file(piped ? "/dev/stdin" : file, kMaxYamlDocumentBytes));
      inputs.push_back(
          std::make_shared<const InputFile>(InputFile{piped ? "<stdin>" : file, std::move(text)}));
    }
  }
  return inputs;
}

Result<std::vector<Document>> parse_documents(const std::shared_ptr<const InputFile>& file,
                                              const YamlSource& part) {
  KEELSON_TRY(std::vector<YamlDocument> parsed, parse_yaml_documents(part));
  std::vector<Document> documents;
  for (YamlDocument& one : parsed) add_document({std::move(one.value), file, one.line}, documents);
  return documents;
}

Result<std::vector<Document>> load_documents(std::span<const std::string> paths) {
  KEELSON_TRY(const auto files, read_inputs(paths));
  std::vector<Document> documents;
  for (const auto& file : files) {
    KEELSON_TRY(std::vector<Document> parsed, parse_documents(file, file->source()));
    std::ranges::move(parsed, std::back_inserter(documents));
  }
  return documents;
}

Result<Document> load_document(const std::string& path) {
  KEELSON_TRY(std::vector<Document> documents, load_documents({&path, 1}));
  if (documents.size() > 1) return documents[1].locate(fail("the file may hold only one document"));
  if (documents.empty()) return Document{{}, std::make_shared<const InputFile>(InputFile{path})};
  return std::move(documents.front());
}

Value with_defaults(const Value& object) {
  Value filled = fill_null_maps(object);
  if (!namespace_of(object).empty() || is_cluster_scoped(object)) return filled;
  return filled.with({"metadata", "namespace"}, "default");
}

Value with_nulls_of(const Value& written, Value object) {
  if (!holds_null_map(written)) return object;
  if (object.is_array()) {
    std::vector<Value> items;
    for (const Value& item : object.items())
      items.push_back(with_nulls_of(written[items.size()], item));
    return Value::take_array(items);
  }
  for (const Member& member : written.members()) {
    if (!object.contains(member.name())) continue;
    const Value now = object[member.name()];
    const bool untouched = is_null_map(member) && now == Value::map();
    object = object.with(member.name(), untouched ? Value() : with_nulls_of(member.value, now));
  }
  return object;
}

Result<Value> as_resource(const Document& document) {
  for (const std::string_view key : {"kind", "apiVersion"}) {
    if (!document.value[key].as_string().empty()) continue;
    return document.locate(fail("not a Kubernetes object: it has no {}", key));
  }
  return with_defaults(document.value);
}

Result<std::vector<Value>> load_resources(std::span<const std::string> paths) {
  KEELSON_TRY(const std::vector<Document> documents, load_documents(paths));
  std::vector<Value> resources;
  for (const Document& document : documents) {
    KEELSON_TRY(Value resource, as_resource(document));
    resources.push_back(std::move(resource));
  }
  return resources;
}

Result<ContextFile> load_context(const std::string& path) {
  ContextFile loaded;
  if (path.empty()) return loaded;
  KEELSON_TRY(const Document context, load_document(path));
  if (context.value["kind"].as_string() != "Context") {
    return context.locate(fail("kind: must be Context"));
  }
  for (const Value& item : context.value.at({"spec", "resources"}).items()) {
    KEELSON_TRY(Value object, as_resource({item, context.file, context.line}));
    loaded.objects.push_back(std::move(object));
  }
  std::vector<Member> images;
  for (const Value& image : context.value.at({"spec", "images"}).items()) {
    if (!image["image"].is_string())
      return context.locate(fail("spec.images: each needs an image"));
    images.push_back({image["image"], image});
  }
  loaded.images = Value::take_map(images);
  return loaded;
}

Result<Value> load_payload(const std::string& path) {
  KEELSON_TRY(const std::string text,
              read_file(path == "-" ? "/dev/stdin" : path, kMaxYamlDocumentBytes));
  return parse_yaml(text, path);
}

std::optional<Error> misspelt_kind(const Value& object) {
  const std::string_view kind = object["kind"].as_string();
  const std::string_view api_version = object["apiVersion"].as_string();
  if (find_builtin_kind(api_version, kind) != nullptr) return std::nullopt;
  const BuiltinKind* near = find_builtin_name(kind);
  if (near != nullptr && equal_ignoring_case(near->resource().api_version(), api_version)) {
    return fail("{}: there is no kind {} in {}; did you mean {}?", identity_of(object), quote(kind),
                quote(api_version), near->resource().kind);
  }
  const auto is_foreign = [](unsigned char c) { return std::isalnum(c) == 0 && c != '-'; };
  if (std::ranges::none_of(kind, is_foreign)) return std::nullopt;
  return fail("{}: a kind has only ASCII letters, digits and hyphens", identity_of(object));
}

bool is_cluster_scoped(const Value& object) {
  const BuiltinKind* builtin =
      find_builtin_kind(object["apiVersion"].as_string(), object["kind"].as_string());
  return builtin != nullptr && !builtin->namespaced;
}

std::string_view name_of(const Value& object) {
  return object.at({"metadata", "name"}).as_string();
}

std::string_view namespace_of(const Value& object) {
  return object.at({"metadata", "namespace"}).as_string();
}

std::string identity_of(const Value& object) {
  const std::string_view ns = namespace_of(object);
  return fmt::format("{}/{}/{}{}{}", object["apiVersion"].as_string(), object["kind"].as_string(),
                     ns, ns.empty() ? "" : "/", name_of(object));
}

}  // namespace keelson::policy
