#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "keelson/client/client.h"

#include "src/client/json_scan.h"

// Lists and watches, read one object at a time. One loop.
namespace keelson::detail {

// The reason of an error for an answer that cannot be understood, and would be the same again.
inline constexpr std::string_view kMalformed = "Malformed";

// The texts of a body's objects.
class ObjectStream {
 public:
  // Sends the request. A refusal is an Error.
  static Task<Result<ObjectStream>> open(Client client, http::Request request,
                                         JsonSplitter::Shape shape);

  // Valid until the next call, and empty at the end. When no byte comes for as long as
  // `patience`, the error has the reason "Timeout".
  Task<Result<std::string_view>> next(Duration patience);
  const std::string& envelope() const { return splitter_.envelope(); }

 private:
  ObjectStream(http::Body body, JsonSplitter::Shape shape)
      : body_(std::move(body)), splitter_(shape) {}

  http::Body body_;
  JsonSplitter splitter_;
};

// Parses the objects that answer one query.
class ObjectDecoder {
 public:
  ObjectDecoder(const Query& query, bool managed_fields);

  Result<Value> parse_item(std::string_view text) const;
  Result<Value> parse_event(std::string_view text) const;
  // With the resource's own apiVersion and kind, and no more than the query asked for.
  Result<Object> complete(const Value& document) const;
  // `text` with the apiVersion and kind that its `document` lacks.
  std::string complete_text(std::string_view text, const Value& document) const;

 private:
  Value api_version_;
  Value kind_;
  bool metadata_only_;
  bool managed_fields_;
};

struct Listing {
  Query query;
  // 0 asks for one page.
  std::size_t page_size = 500;
  // Empty asks for the latest version.
  std::string not_older_than;
  Duration patience = 75s;
  // Called before the first item, and again when the items so far are void.
  std::function<void()> begin;
  std::function<Result<>(std::string_view)> item;
};

// Gives the list's resourceVersion.
Task<Result<std::string>> list_in_pages(Client client, Listing listing);

}  // namespace keelson::detail
