#include "src/client/object_stream.h"

#include "keelson/async/scope.h"
#include "keelson/base/text.h"
#include "keelson/value/json.h"

#include "src/client/paths.h"
#include "src/client/status.h"

namespace keelson::detail {
namespace {

// The error names the object, so that its owner can mend it.
Result<Value> parse_object_text(std::string_view text, MemberPath metadata_path) {
  Result<Value> parsed = parse_json(text);
  if (parsed) return parsed;
  std::string buffer;
  const std::string_view metadata_text =
      without_member(member_text(text, metadata_path), {"managedFields"}, buffer);
  const Value metadata = parse_json(metadata_text).value_or(Value());
  const Key key(metadata["namespace"].as_string(), metadata["name"].as_string());
  const std::string name = key.name().empty() ? "an object" : quote(key.text());
  return Error(fmt::format("cannot read {}: {}", name, parsed.error().message()), kMalformed);
}

Result<http::Request> page_request(const Listing& listing, std::string_view token) {
  KEELSON_TRY(http::Request request, query_request(listing.query, JsonSplitter::Shape::list));
  if (listing.page_size > 0) {
    add_parameter(request.target, "limit", std::to_string(listing.page_size));
  }
  add_parameter(request.target, "continue", token);
  if (token.empty() && !listing.not_older_than.empty()) {
    add_parameter(request.target, "resourceVersion", listing.not_older_than);
    add_parameter(request.target, "resourceVersionMatch", "NotOlderThan");
  }
  return request;
}

// Gives the page's metadata.
Task<Result<Value>> read_page(Client client, const Listing* listing, std::string token) {
  KEELSON_CO_TRY(http::Request request, page_request(*listing, token));
  KEELSON_CO_TRY(ObjectStream stream,
                 co_await ObjectStream::open(std::move(client), std::move(request),
                                             JsonSplitter::Shape::list));
  if (token.empty()) listing->begin();
  while (true) {
    KEELSON_CO_TRY(const std::string_view text, co_await stream.next(listing->patience));
    if (text.empty()) break;
    KEELSON_CO_CHECK(listing->item(text));
  }
  // Taking anything else for an empty list would report every object as deleted.
  const Value envelope = parse_json(stream.envelope()).value_or(Value());
  const Value* items = envelope.find("items");
  if (items == nullptr || !(items->is_null() || *items == Value::array())) {
    co_return Error("the answer is not a whole list", kMalformed);
  }
  co_return envelope["metadata"];
}

}  // namespace

Task<Result<ObjectStream>> ObjectStream::open(Client client, http::Request request,
                                              JsonSplitter::Shape shape) {
  KEELSON_CO_TRY(http::Response response, co_await client.send(std::move(request)));
  if (response.status == 200) co_return ObjectStream(std::move(response.body), shape);
  constexpr std::size_t kMaxStatusBytes = 1U << 20U;
  const Result<std::string> body =
      co_await with_timeout(10s, response.body.read_all(kMaxStatusBytes));
  co_return refusal(response.status, body.value_or(std::string()), Wording::whole);
}

Task<Result<std::string_view>> ObjectStream::next(Duration patience) {
  while (true) {
    const Result<std::string_view> text = splitter_.next();
    if (!text) co_return Error(text.error().message(), kMalformed);
    if (!text->empty()) co_return text;
    KEELSON_CO_TRY(const std::string_view piece, co_await with_timeout(patience, body_.read()));
    if (piece.empty()) break;
    splitter_.feed(piece);
  }
  if (splitter_.is_inside_value()) co_return Error("the answer ended in the middle of an object");
  co_return std::string_view();
}

ObjectDecoder::ObjectDecoder(const Query& query, bool managed_fields)
    : api_version_(query.resource.api_version()),
      kind_(query.resource.kind),
      metadata_only_(query.metadata_only),
      managed_fields_(managed_fields) {}

Result<Value> ObjectDecoder::parse_item(std::string_view text) const {
  std::string buffer;
  if (!managed_fields_) text = without_member(text, {"metadata", "managedFields"}, buffer);
  return parse_object_text(text, {"metadata"});
}

Result<Value> ObjectDecoder::parse_event(std::string_view text) const {
  std::string buffer;
  if (!managed_fields_) {
    text = without_member(text, {"object", "metadata", "managedFields"}, buffer);
  }
  return parse_object_text(text, {"object", "metadata"});
}

Result<Object> ObjectDecoder::complete(const Value& document) const {
  const Value& metadata = document["metadata"];
  if (metadata["name"].as_string().empty()) return Error("an object has no name", kMalformed);
  if (metadata_only_) {
    return Object(
        Value::map({{"apiVersion", api_version_}, {"kind", kind_}, {"metadata", metadata}}));
  }
  if (document.contains("apiVersion") && document.contains("kind")) return Object(document);
  return Object(document.with("apiVersion", api_version_).with("kind", kind_));
}

std::string ObjectDecoder::complete_text(std::string_view text, const Value& document) const {
  std::string whole = "{";
  if (!document.contains("kind")) whole += fmt::format(R"("kind":{},)", to_json(kind_));
  if (!document.contains("apiVersion")) {
    whole += fmt::format(R"("apiVersion":{},)", to_json(api_version_));
  }
  whole += text.substr(1);
  return whole;
}

Task<Result<std::string>> list_in_pages(Client client, Listing listing) {
  std::string token;
  while (true) {
    const Result<Value> metadata = co_await read_page(client, &listing, token);
    if (!metadata) {
      if (token.empty() || metadata.error().code() != 410 || listing.page_size == 0) {
        co_return metadata.error();
      }
      // The version was compacted between two pages, which cannot happen to a single one.
      listing.page_size = 0;
      token.clear();
      continue;
    }
    const std::string_view next = (*metadata)["continue"].as_string();
    if (next.empty()) co_return std::string((*metadata)["resourceVersion"].as_string());
    if (next == token) co_return Error("the server gave the same page twice", kMalformed);
    token = next;
  }
}

}  // namespace keelson::detail
