#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "keelson/base/result.h"
#include "keelson/value/value.h"

// YAML and JSON files, read as Kubernetes reads them: YAML 1.1 booleans and numbers, string keys,
// anchors and merges, and the last of two equal keys wins. Any thread.
//
// Errors begin "<name>:<line>: ", or "line <line>: " without a name, and never quote the text.
namespace keelson {

// The most that one document may hold, as text and again with its aliases expanded. Nesting is
// limited by kMaxDepth. A stream may hold any number of documents.
inline constexpr std::size_t kMaxYamlDocumentBytes = 1U << 30U;
// Aliases may make a document this many bytes larger, or ten times its text if that is more.
inline constexpr std::size_t kMaxYamlAliasBytes = 16U << 20U;

// A file's text or a part of it. It only refers to the text and the name.
struct YamlSource {
  std::string_view text;
  std::string_view name = {};
  std::size_t first_line = 1;
};

struct YamlDocument {
  Value value;
  // Where its content begins.
  std::size_t line = 1;
};

// A text of one document; null when it has none.
Result<Value> parse_yaml(std::string_view text, std::string_view name = {});

// Every document but empty and null ones. JSON objects may also simply follow each other.
Result<std::vector<YamlDocument>> parse_yaml_documents(const YamlSource& source);

// Cuts a stream at its document markers without parsing it, so that the pieces can go to
// parse_yaml_documents() on several threads. UTF-16 stays one piece.
std::vector<YamlSource> split_yaml(const YamlSource& source);

// The line of `path` (map keys and decimal indices) in the document of `source` that begins at
// `document_line`, or of the nearest ancestor there is. It reads the text again: use it for errors.
std::size_t find_yaml_line(const YamlSource& source, std::size_t document_line,
                           std::span<const std::string> path);

// As `kubectl get -o yaml` prints it, ending with a line break. It reads back equal.
std::string to_yaml(const Value& value);

}  // namespace keelson
