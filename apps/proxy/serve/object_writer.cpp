#include "apps/proxy/serve/object_writer.h"

#include "keelson/api/protobuf_serving.h"

namespace keelson::proxy {

ObjectWriter::ObjectWriter(const ReadRequest& read, std::shared_ptr<const Layout> layout,
                           std::shared_ptr<SerializationCache> cache)
    : rendering_{.metadata_only = read.metadata_only, .encoding = read.encoding},
      layout_(std::move(layout)),
      cache_(std::move(cache)) {}

bool ObjectWriter::can_write(const Entry& entry) const {
  return rendering_.encoding == Encoding::json || entry.has_protobuf(rendering_.metadata_only);
}

template <class Prefix>
void ObjectWriter::append(std::string& out, const Entry& entry, const Rendering& rendering,
                          std::string_view json_suffix, Prefix protobuf_prefix) {
  const bool is_json = rendering.encoding == Encoding::json;
  suffix_ = is_json ? json_suffix : "";
  if (entry.size() > kSliceBytes) {
    large_ = cache_->find(layout_, entry, rendering);
    written_ = 0;
    if (!is_json) out += protobuf_prefix(cache_->bytes_of(*large_).size());
    return;
  }
  const std::size_t start = out.size();
  entry.append_to(out, *layout_, rendering);
  if (!is_json) out.insert(start, protobuf_prefix(out.size() - start));
  out += suffix_;
}

void ObjectWriter::append_object(std::string& out, const Entry& entry) {
  append(out, entry, rendering_, "\n", [&](std::size_t size) {
    return protobuf::object_prefix(layout_->protobuf_type(rendering_.metadata_only), size);
  });
}

void ObjectWriter::append_item(std::string& out, const Entry& entry) {
  if (std::exchange(has_item_, true) && rendering_.encoding == Encoding::json) out += ',';
  Rendering rendering = rendering_;
  rendering.is_item = true;
  append(out, entry, rendering, "", protobuf::list_item_prefix);
}

void ObjectWriter::append_event(std::string& out, std::string_view type, const Entry& entry,
                                std::string_view version, std::string_view annotation) {
  Rendering rendering = rendering_;
  rendering.version = version;
  rendering.annotation = annotation;
  constexpr std::size_t kFrameBytes = 512;
  out.reserve(out.size() + std::min(entry.size(), kSliceBytes) + kFrameBytes);
  if (rendering.encoding == Encoding::json) {
    out.append(R"({"type":")").append(type).append(R"(","object":)");
  }
  append(out, entry, rendering, "}\n", [&](std::size_t size) {
    return protobuf::event_prefix(type, layout_->protobuf_type(rendering.metadata_only), size);
  });
}

void ObjectWriter::append_slice(std::string& out) {
  const std::string_view rest = cache_->bytes_of(*large_).substr(written_);
  out += rest.substr(0, kSliceBytes);
  written_ += kSliceBytes;
  if (rest.size() > kSliceBytes) return;
  out += suffix_;
  large_.reset();
}

}  // namespace keelson::proxy
