#include "apps/proxy/store/entry.h"

#include <lz4.h>

#include "keelson/api/protobuf_serving.h"
#include "keelson/base/text.h"
#include "keelson/client/streams.h"
#include "keelson/value/json.h"

namespace keelson::proxy {
namespace {

// LZ4 refers back 64 KiB at most, and that window must hold both the base and the text.
constexpr std::size_t kMaxBaseBytes = 32U << 10U;
// A base is worth sharing when it makes a text this many times smaller.
constexpr std::size_t kLeastGain = 3;

std::string compress(std::string_view text, std::string_view base) {
  LZ4_stream_t stream;
  LZ4_initStream(&stream, sizeof(stream));
  LZ4_loadDict(&stream, base.data(), static_cast<int>(base.size()));
  const int room = LZ4_compressBound(static_cast<int>(text.size()));
  std::string packed(static_cast<std::size_t>(room), '\0');
  packed.resize(static_cast<std::size_t>(LZ4_compress_fast_continue(
      &stream, text.data(), packed.data(), static_cast<int>(text.size()), room, 1)));
  return packed;
}

void decompress(std::string& out, std::string_view packed, std::size_t size,
                std::string_view base) {
  const std::size_t start = out.size();
  out.resize_and_overwrite(start + size, [&](char* bytes, std::size_t /*room*/) {
    const int room = static_cast<int>(size);
    if (LZ4_decompress_safe_usingDict(packed.data(), bytes + start, static_cast<int>(packed.size()),
                                      room, base.data(), static_cast<int>(base.size())) != room) {
      fatal("a cached object is damaged");
    }
    return start + size;
  });
}

// Parses an object or its metadata into the form that protobuf::encode_item() takes. Any metadata
// may have managedFields, that of a Pod's template too.
Value parse_with_raw_fields(std::string copy) {
  std::string_view text = copy;
  constexpr std::string_view kMember = R"("fieldsV1":{)";
  std::string marked;
  marked.reserve(text.size() + (text.size() / 4));
  for (std::size_t at = 0; (at = text.find(kMember)) != std::string_view::npos;) {
    if (at == 0 || (text[at - 1] != ',' && text[at - 1] != '{')) return false;
    marked += text.substr(0, at + kMember.size());
    // As the first member of an object, its value can be looked up.
    copy[copy.size() - text.size() + at - 1] = '{';
    const std::string_view raw = WireJson::member(text.substr(at - 1), "fieldsV1");
    append_quoted(marked.append(R"("json":)"), raw);
    marked += '}';
    text.remove_prefix(at + kMember.size() - 1 + raw.size());
  }
  // Protobuf refuses `false`, where it would leave out a null.
  return parse_json(marked.append(text)).value_or(false);
}

}  // namespace

std::optional<Version> parse_version(std::string_view text) {
  if (text.starts_with('+') || text.starts_with('-')) return std::nullopt;
  return parse_integer(text);
}

Result<EntryPtr> Entry::make(const Layout& layout, const Object& object, const Entry* similar) {
  const auto* wire = object.attachment<WireJson>();
  if (wire == nullptr) fatal("an object came without its bytes");
  auto entry = std::make_shared<Entry>();
  entry->is_bare_ = !layout.is_custom() && wire->text.starts_with(layout.opening());
  const std::string text =
      entry->is_bare_ ? "{" + wire->text.substr(layout.opening().size()) : wire->text;

  const std::string_view metadata = WireJson::member(text, "metadata");
  const std::string_view version_text = WireJson::member(metadata, "resourceVersion");
  const std::optional<Version> version = parse_version(object.resource_version());
  if (!version || version_text.empty()) {
    return fail("the resourceVersion of {} is not a number", quote(object.key().text()));
  }
  const auto span_of = [&](std::string_view part) {
    const auto begin = static_cast<std::uint32_t>(part.data() - text.data());
    return Span{begin, begin + static_cast<std::uint32_t>(part.size())};
  };
  entry->metadata_ = span_of(metadata);
  entry->version_text_ = span_of(version_text.substr(1, version_text.size() - 2));
  if (object.annotations().is_map()) {
    const std::string_view annotations = WireJson::member(metadata, "annotations");
    if (!annotations.empty()) entry->annotations_ = span_of(annotations);
  }

  entry->key_ = object.key();
  entry->version_ = *version;
  const bool shares_labels = similar != nullptr && similar->labels_ == object.labels();
  entry->labels_ = shares_labels ? similar->labels_ : object.labels();
  entry->fields_ = layout.fields_of(object.value());
  entry->pack(text, similar);
  if (layout.protobuf_part() != ProtobufPart::none) entry->pack_protobuf(layout, text);
  return EntryPtr(std::move(entry));
}

void Entry::pack(std::string_view text, const Entry* similar) {
  size_ = static_cast<std::uint32_t>(text.size());
  if (text.size() > kMaxBaseBytes) {
    packed_ = compress(text, {});
    return;
  }
  if (similar != nullptr) {
    const std::string_view base = similar->base_.as_string();
    const std::string packed = compress(text, base);
    if (packed.size() * kLeastGain <= text.size() && base.size() <= text.size() * 2) {
      base_ = similar->base_;
      packed_ = packed;
      return;
    }
  }
  base_ = text;
}

void Entry::unpack(std::string& out) const {
  if (packed_.as_string().empty()) {
    out += base_.as_string();
  } else {
    decompress(out, packed_.as_string(), size_, base_.as_string());
  }
}

void Entry::pack_protobuf(const Layout& layout, std::string_view text) {
  std::optional<std::string> item;
  if (layout.protobuf_part() == ProtobufPart::whole) {
    Value value = parse_with_raw_fields(std::string(text));
    if (layout.resource().kind == "ControllerRevision" && !value["data"].is_null()) {
      value = value.with("data", Value::map({{"json", WireJson::member(text, "data")}}));
    }
    item = protobuf::encode_item(layout.protobuf_type(false), value);
  }
  const ProtobufPart part = item ? ProtobufPart::whole : ProtobufPart::metadata;
  if (!item) {
    const Value metadata = parse_with_raw_fields(std::string(WireJson::member(text, "metadata")));
    item = protobuf::encode_item(protobuf::kPartialObjectMetadata,
                                 Value::map({{"metadata", metadata}}));
  }
  if (!item) return;
  protobuf_part_ = part;
  protobuf_size_ = static_cast<std::uint32_t>(item->size());
  protobuf_metadata_size_ = static_cast<std::uint32_t>(protobuf::metadata_of(*item).size());
  packed_protobuf_ = compress(*item, size_ <= kMaxBaseBytes ? text : std::string_view());
}

void Entry::append_protobuf(std::string& out, const Rendering& rendering) const {
  if (!has_protobuf(rendering.metadata_only)) fatal("an object is not kept in protobuf");
  std::string text;
  if (size_ <= kMaxBaseBytes && !packed_.as_string().empty()) unpack(text);
  const std::size_t start = out.size();
  decompress(out, packed_protobuf_.as_string(), protobuf_size_,
             text.empty() ? base_.as_string() : text);
  out.resize(start + protobuf_size(rendering.metadata_only));
  if (rendering.version.empty()) return;
  out.replace(
      start, std::string::npos,
      protobuf::with_resource_version(std::string_view(out).substr(start), rendering.version));
}

void Entry::append_to(std::string& out, const Layout& layout, const Rendering& rendering) const {
  if (rendering.encoding == Encoding::protobuf) return append_protobuf(out, rendering);
  // A list item has no kind or apiVersion. To add them, the Layout's opening is written first, and
  // its final comma replaces the text's opening brace.
  const bool opens = is_bare_ && !rendering.is_item && !rendering.metadata_only;
  if (opens) out.append(layout.opening(), 0, layout.opening().size() - 1);
  const std::size_t start = out.size();
  unpack(out);
  if (opens) out[start] = ',';
  // Splices go from the back to the front, so that none moves the place of the next.
  if (rendering.metadata_only) out.replace(start + metadata_.end, std::string::npos, "}");
  const auto annotate = [&] {
    if (rendering.annotation.empty()) return;
    if (annotations_.end == 0) {
      out.insert(start + metadata_.end - 1,
                 fmt::format(R"(,"annotations":{{{}}})", rendering.annotation));
      return;
    }
    // The annotation goes last, since JSON readers keep the last of two equal names.
    const std::size_t at = start + annotations_.end - 1;
    out.insert(at, rendering.annotation);
    if (annotations_.end - annotations_.begin > 2) out.insert(at, 1, ',');
  };
  const bool annotations_lead = annotations_.end != 0 && annotations_.end < version_text_.begin;
  if (!annotations_lead) annotate();
  if (!rendering.version.empty()) {
    out.replace(start + version_text_.begin, version_text_.end - version_text_.begin,
                rendering.version);
  }
  if (annotations_lead) annotate();

  if (rendering.metadata_only) {
    out.replace(start, metadata_.begin,
                R"({"kind":"PartialObjectMetadata","apiVersion":"meta.k8s.io/v1","metadata":)");
  }
}

}  // namespace keelson::proxy
