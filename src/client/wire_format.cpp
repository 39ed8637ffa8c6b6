#include "src/client/wire_format.h"

#include "keelson/api/protobuf.h"
#include "keelson/base/text.h"
#include "keelson/value/json.h"

#include "src/client/json_scan.h"
#include "src/client/object_decoder.h"

namespace keelson {
namespace detail {
namespace {

class JsonFormat final : public WireFormat {
 public:
  JsonFormat(BodyShape shape, const Query& query, const Decoding& decoding)
      : splitter_(shape), decoder_(query, decoding) {}

  void feed(std::string_view piece) override { splitter_.feed(piece); }
  Result<std::string_view> next_frame() override { return splitter_.next(); }
  bool is_inside_frame() const override { return splitter_.is_inside_value(); }

  Result<Object> item(std::string_view frame) const override { return decoder_.item(frame); }
  Result<WatchEvent> event(std::string_view frame) const override { return decoder_.event(frame); }

  Result<Value> list_metadata() const override {
    // Taking anything else for an empty list would report every object as deleted.
    const Value envelope = parse_json(splitter_.envelope()).value_or(Value());
    const Value* items = envelope.find("items");
    if (items == nullptr || !(items->is_null() || *items == Value::array())) {
      return Error("the answer is not a whole list", kMalformed);
    }
    return envelope["metadata"];
  }

 private:
  JsonSplitter splitter_;
  ObjectDecoder decoder_;
};

class ProtobufFormat final : public WireFormat {
 public:
  ProtobufFormat(BodyShape shape, const Query& query, const Decoding& decoding)
      : splitter_(shape), decoder_(query, decoding) {}

  void feed(std::string_view piece) override { splitter_.feed(piece); }
  Result<std::string_view> next_frame() override { return splitter_.next(); }
  bool is_inside_frame() const override { return splitter_.is_inside_frame(); }

  Result<Object> item(std::string_view frame) const override {
    return decoder_.protobuf_item(frame);
  }
  Result<WatchEvent> event(std::string_view frame) const override {
    return decoder_.protobuf_event(frame);
  }

  Result<Value> list_metadata() const override {
    Result<Value> metadata = splitter_.list_metadata();
    if (!metadata) return Error(metadata.error().message(), kMalformed);
    return metadata;
  }

 private:
  protobuf::Splitter splitter_;
  ObjectDecoder decoder_;
};

}  // namespace

Result<std::unique_ptr<WireFormat>> WireFormat::of(std::string_view content_type, BodyShape shape,
                                                   const Query& query, const Decoding& decoding) {
  const std::string_view type = trim(content_type.substr(0, content_type.find(';')));
  // A response that names no type is taken to have the one that was asked for.
  if (type.empty() || equal_ignoring_case(type, "application/json")) {
    return std::make_unique<JsonFormat>(shape, query, decoding);
  }
  if (decoding.protobuf && equal_ignoring_case(type, protobuf::kContentType)) {
    return std::make_unique<ProtobufFormat>(shape, query, decoding);
  }
  return Error(fmt::format("the answer is {}, which was not asked for", quote(type)), kMalformed);
}

}  // namespace detail

std::string_view WireJson::member(std::string_view object, std::string_view name) {
  return detail::member_text(object, {name});
}

}  // namespace keelson
