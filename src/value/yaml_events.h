#pragma once

#include <yaml.h>

#include <string_view>

#include "keelson/base/result.h"
#include "keelson/value/yaml.h"

namespace keelson {

// libyaml's parser, standing on one event at a time. One owner.
class YamlEvents {
 public:
  explicit YamlEvents(const YamlSource& source);
  YamlEvents(const YamlEvents&) = delete;
  YamlEvents& operator=(const YamlEvents&) = delete;
  ~YamlEvents();

  Result<> advance();
  const yaml_event_t& event() const { return event_; }
  bool is(yaml_event_type_t type) const { return event_.type == type; }
  // Of a scalar event.
  std::string_view text() const {
    return {reinterpret_cast<const char*>(event_.data.scalar.value), event_.data.scalar.length};
  }
  std::size_t line() const { return source_.first_line + event_.start_mark.line; }
  // An error on this event's line.
  Error error(std::string_view problem) const;

 private:
  Error syntax_error() const;

  YamlSource source_;
  yaml_parser_t parser_{};
  yaml_event_t event_{};
};

Error yaml_error(std::string_view name, std::size_t line, std::string_view problem);

}  // namespace keelson
