#include "apps/proxy/store/list_digest.h"

#include <protozero/pbf_reader.hpp>

#include <algorithm>

#include "keelson/api/paths.h"
#include "keelson/async/scope.h"
#include "keelson/http/url.h"

namespace keelson::proxy {
namespace {

constexpr std::string_view kProtobufMagic("k8s\0", 4);
constexpr std::uint64_t kMaxMemberBytes = 16U << 20U;
constexpr auto kBytesType = protozero::pbf_wire_type::length_delimited;

// Field numbers of runtime.Unknown, of a list, and of ListMeta and ObjectMeta.
constexpr protozero::pbf_tag_type kRawField = 2;
constexpr protozero::pbf_tag_type kMetadataField = 1;
constexpr protozero::pbf_tag_type kItemsField = 2;
constexpr protozero::pbf_tag_type kListVersionField = 2;
constexpr protozero::pbf_tag_type kObjectVersionField = 6;

// pbf_reader needs a whole message, so the fields of the list itself are opened with this as they
// arrive. It gives nothing until the number is whole.
std::optional<std::uint64_t> take_varint(std::string_view& bytes) {
  const char* next = bytes.data();
  try {
    const std::uint64_t number = protozero::decode_varint(&next, next + bytes.size());
    bytes.remove_prefix(static_cast<std::size_t>(next - bytes.data()));
    return number;
  } catch (const protozero::exception&) {
    return std::nullopt;
  }
}

// Empty when the message has no such field, or is malformed before its end.
std::string_view bytes_field(std::string_view message, protozero::pbf_tag_type number) {
  try {
    protozero::pbf_reader reader(message.data(), message.size());
    if (!reader.next(number, kBytesType)) return {};
    const protozero::data_view field = reader.get_view();
    return {field.data(), field.size()};
  } catch (const protozero::exception&) {
    return {};
  }
}

Error not_a_list() { return Error("the answer is not a list of metadata in protobuf"); }

Result<std::string> target_of(const Resource& resource, const Range& range) {
  std::vector<FieldSelector::Requirement> fields;
  if (!range.name.empty()) fields.push_back({"metadata.name", true, range.name});
  if (!range.node.empty()) fields.push_back({"spec.nodeName", true, range.node});
  KEELSON_TRY(const std::string path, api_path(resource, range.ns));
  return fmt::format("{}?fieldSelector={}", path,
                     http::escape(FieldSelector(std::move(fields)).text()));
}

}  // namespace

Result<> ListDigestReader::feed(std::string_view piece) {
  held_ += piece;
  std::string_view bytes = held_;
  while (list_left_ != 0 && !bytes.empty()) {
    std::string_view rest = bytes;
    KEELSON_TRY(const bool has_stepped, step(rest));
    if (!has_stepped) break;
    bytes = rest;
  }
  held_.erase(0, held_.size() - (list_left_ == 0 ? 0 : bytes.size()));
  if (held_.size() > kMaxMemberBytes) return not_a_list();
  return {};
}

Result<bool> ListDigestReader::step(std::string_view& bytes) {
  if (!has_begun_) {
    if (bytes.size() < kProtobufMagic.size()) return false;
    if (!bytes.starts_with(kProtobufMagic)) return not_a_list();
    bytes.remove_prefix(kProtobufMagic.size());
    has_begun_ = true;
    return true;
  }
  const std::size_t before = bytes.size();
  const auto tag = take_varint(bytes);
  const auto size = take_varint(bytes);
  if (!tag || !size) return false;
  if (static_cast<protozero::pbf_wire_type>(*tag % 8) != kBytesType) return not_a_list();
  if (!list_left_ && *tag / 8 == kRawField) {
    list_left_ = size;
    return true;
  }
  if (*size > bytes.size()) return false;
  const std::string_view message = bytes.substr(0, *size);
  bytes.remove_prefix(*size);
  if (!list_left_) return true;
  if (before - bytes.size() > *list_left_) return not_a_list();
  *list_left_ -= before - bytes.size();
  KEELSON_CHECK(read_member(*tag / 8, message));
  return true;
}

Result<> ListDigestReader::read_member(std::uint64_t number, std::string_view message) {
  if (number == kMetadataField) {
    digest_.version = parse_version(bytes_field(message, kListVersionField)).value_or(0);
  } else if (number == kItemsField) {
    const auto version =
        parse_version(bytes_field(bytes_field(message, kMetadataField), kObjectVersionField));
    if (!version) return not_a_list();
    ++digest_.count;
    digest_.newest = std::max(digest_.newest, *version);
  }
  return {};
}

Result<ListDigest> ListDigestReader::finish() const {
  if (list_left_ != 0 || digest_.version == 0) return not_a_list();
  return digest_;
}

Task<Result<ListDigest>> fetch_list_digest(Client client, Resource resource, Range range) {
  KEELSON_CO_TRY(std::string target, target_of(resource, range));
  http::Request request{
      .target = std::move(target),
      .headers = {{"accept",
                   "application/vnd.kubernetes.protobuf;as=PartialObjectMetadataList;"
                   "g=meta.k8s.io;v=v1"}}};
  KEELSON_CO_TRY(http::Response response, co_await client.send(std::move(request)));
  if (response.status != 200) co_return fail("the server answered {}", response.status);
  ListDigestReader reader;
  while (true) {
    KEELSON_CO_TRY(const std::string_view piece, co_await response.body.read());
    if (piece.empty()) co_return reader.finish();
    KEELSON_CO_CHECK(reader.feed(piece));
  }
}

Task<Result<Value>> probe(Client client, Resource resource) {
  const Range nothing{.ns = resource.namespaced ? "default" : "", .name = "keelson-version-probe"};
  KEELSON_CO_TRY(const std::string target, target_of(resource, nothing));
  co_return co_await with_timeout(10s, client.call({.target = target}));
}

}  // namespace keelson::proxy
