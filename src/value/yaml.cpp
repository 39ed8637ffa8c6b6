#include "keelson/value/yaml.h"

#include <algorithm>
#include <cstring>

#include "keelson/base/text.h"
#include "keelson/value/json.h"

#include "src/value/yaml_composer.h"
#include "src/value/yaml_events.h"

namespace keelson {
namespace {

constexpr std::string_view kYamlByteOrderMark = "\xEF\xBB\xBF";
constexpr std::string_view kBlanks = " \t\r\n";

// Removes the first `bytes` from `source` and returns them.
YamlSource take_front(YamlSource& source, std::size_t bytes) {
  const YamlSource front{source.text.substr(0, bytes), source.name, source.first_line};
  source.text.remove_prefix(front.text.size());
  source.first_line += static_cast<std::size_t>(std::ranges::count(front.text, '\n'));
  return front;
}

// Where the next "---" line begins that no directive belongs to, or the end.
std::size_t next_document_marker(std::string_view text) {
  constexpr std::string_view kMarker = "\n---";
  for (std::size_t from = 0; from < text.size();) {
    const void* found =
        memmem(text.data() + from, text.size() - from, kMarker.data(), kMarker.size());
    if (found == nullptr) break;
    const auto at = static_cast<std::size_t>(static_cast<const char*>(found) - text.data());
    from = at + kMarker.size();
    if (from < text.size() && !kBlanks.contains(text[from])) continue;
    const std::size_t line_before = text.substr(0, at).rfind('\n') + 1;
    if (text[line_before] != '%') return at + 1;
  }
  return text.size();
}

// Drops a bare "---" line and byte-order marks, which files joined by `cat` have on both its sides.
YamlSource without_preamble(YamlSource piece) {
  for (const std::string_view start : {kYamlByteOrderMark, std::string_view("---\n"),
                                       std::string_view("---\r\n"), kYamlByteOrderMark}) {
    if (piece.text.starts_with(start)) take_front(piece, start.size());
  }
  return piece;
}

// The length of the JSON object that `text` begins with, judging by its braces; 0 if it never ends.
std::size_t json_object_length(std::string_view text) {
  std::size_t open = 0;
  bool quoted = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char byte = text[at];
    if (byte == '"') {
      quoted = !quoted;
    } else if (quoted) {
      at += byte == '\\' ? 1 : 0;
    } else if (byte == '{') {
      ++open;
    } else if (byte == '}' && --open == 0) {
      return at + 1;
    }
  }
  return 0;
}

// Removes and returns the first of several JSON objects in a row, or else everything.
YamlSource take_document(YamlSource& piece) {
  const std::size_t start = piece.text.find_first_not_of(kBlanks);
  if (start != std::string_view::npos && piece.text[start] == '{') {
    take_front(piece, start);
    const std::size_t length = json_object_length(piece.text);
    const std::size_t next = piece.text.find_first_not_of(kBlanks, length);
    if (length > 0 && next != std::string_view::npos && piece.text[next] == '{') {
      return take_front(piece, next);
    }
  }
  return std::exchange(piece, YamlSource{});
}

Result<> read_document(const YamlSource& source, std::vector<YamlDocument>& documents) {
  if (source.text.size() > kMaxYamlDocumentBytes) {
    return yaml_error(
        source.name, source.first_line,
        fmt::format("the document is larger than {} MiB", kMaxYamlDocumentBytes >> 20U));
  }
  // JSON is nearly YAML, but libyaml is slower and refuses its surrogate pairs and long keys.
  if (source.text.starts_with('{') || source.text.starts_with('[')) {
    if (auto json = parse_json(source.text)) {
      documents.push_back({*std::move(json), source.first_line});
      return {};
    }
  }
  return compose_yaml(source, documents);
}

// Moves from a node's first event to the event after its last.
bool skip_node(YamlEvents& events) {
  std::size_t open = 0;
  do {
    if (events.is(YAML_MAPPING_START_EVENT) || events.is(YAML_SEQUENCE_START_EVENT)) ++open;
    if (events.is(YAML_MAPPING_END_EVENT) || events.is(YAML_SEQUENCE_END_EVENT)) --open;
    if (open > kMaxDepth || !events.advance()) return false;
  } while (open > 0);
  return true;
}

// Moves from a map's or list's first event to that of its child `step`, and gives the child's line.
std::optional<std::size_t> enter_child(YamlEvents& events, const std::string& step) {
  const bool is_map = events.is(YAML_MAPPING_START_EVENT);
  if ((!is_map && !events.is(YAML_SEQUENCE_START_EVENT)) || !events.advance()) return std::nullopt;
  const auto wanted = parse_integer(step);
  for (std::int64_t index = 0;
       !events.is(YAML_MAPPING_END_EVENT) && !events.is(YAML_SEQUENCE_END_EVENT); ++index) {
    const std::size_t line = events.line();
    const bool found =
        is_map ? events.is(YAML_SCALAR_EVENT) && events.text() == step : index == wanted;
    if (is_map && !skip_node(events)) break;
    if (found) return line;
    if (!skip_node(events)) break;
  }
  return std::nullopt;
}

YamlSource document_at(const YamlSource& source, std::size_t line) {
  YamlSource rest;
  for (const YamlSource& piece : split_yaml(source)) {
    if (piece.first_line <= line) rest = without_preamble(piece);
  }
  YamlSource document = take_document(rest);
  while (!rest.text.empty() && rest.first_line <= line) document = take_document(rest);
  return document;
}

}  // namespace

std::vector<YamlSource> split_yaml(const YamlSource& source) {
  if (source.text.starts_with("\xFF\xFE") || source.text.starts_with("\xFE\xFF")) return {source};
  std::vector<YamlSource> pieces;
  for (YamlSource rest = source; !rest.text.empty();) {
    pieces.push_back(take_front(rest, next_document_marker(rest.text)));
  }
  return pieces;
}

Result<std::vector<YamlDocument>> parse_yaml_documents(const YamlSource& source) {
  std::vector<YamlDocument> documents;
  for (const YamlSource& piece : split_yaml(source)) {
    for (YamlSource rest = without_preamble(piece); !rest.text.empty();) {
      KEELSON_CHECK(read_document(take_document(rest), documents));
    }
  }
  return documents;
}

Result<Value> parse_yaml(std::string_view text, std::string_view name) {
  KEELSON_TRY(auto documents, parse_yaml_documents({text, name}));
  if (documents.size() > 1) {
    return yaml_error(name, documents[1].line,
                      "a second document begins, where only one is expected");
  }
  return documents.empty() ? Value() : std::move(documents.front().value);
}

std::size_t find_yaml_line(const YamlSource& source, std::size_t document_line,
                           std::span<const std::string> path) {
  YamlEvents events(document_at(source, document_line));
  for (bool at_root = false; !at_root || events.line() < document_line;) {
    at_root = events.is(YAML_DOCUMENT_START_EVENT);
    if (!events.advance()) return document_line;
  }
  std::size_t line = document_line;
  for (const std::string& step : path) {
    const auto child_line = enter_child(events, step);
    if (!child_line) break;
    line = *child_line;
  }
  return line;
}

}  // namespace keelson
