#include "apps/proxy/store/list_digest.h"

#include <algorithm>

#include "keelson/api/paths.h"
#include "keelson/async/scope.h"

namespace keelson::proxy {
namespace {

Error not_a_list() { return Error("the answer is not a list of metadata in protobuf"); }

}  // namespace

std::size_t digest_cost(const Cursor& cursor) {
  return kRequestCost + std::max(cursor.estimate_matches(), cursor.candidates() / kTestsPerObject);
}

Result<> ListDigestReader::feed(std::string_view piece) {
  static const protobuf::DecodeOptions kVersionOnly{
      .outline = Value().with({"metadata", "resourceVersion"}, true)};
  splitter_.feed(piece);
  while (true) {
    KEELSON_TRY(const std::string_view item, splitter_.next());
    if (item.empty()) return {};
    KEELSON_TRY(const auto decoded,
                protobuf::decode_item(protobuf::kPartialObjectMetadata, item, kVersionOnly));
    const auto version =
        parse_version(decoded.value.at({"metadata", "resourceVersion"}).as_string());
    if (!version) return not_a_list();
    ++digest_.count;
    digest_.newest = std::max(digest_.newest, *version);
  }
}

Result<ListDigest> ListDigestReader::finish() const {
  KEELSON_TRY(const Value metadata, splitter_.list_metadata());
  ListDigest digest = digest_;
  digest.version = parse_version(metadata["resourceVersion"].as_string()).value_or(0);
  if (digest.version == 0) return not_a_list();
  return digest;
}

Task<Result<ListDigest>> fetch_list_digest(Client client, Resource resource, Selection selection) {
  KEELSON_CO_TRY(const std::string path, api_path(resource, selection.range().ns));
  http::Request request{
      .target = path + "?" + selection.query(),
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

Range empty_range(const Resource& resource) {
  return {.ns = resource.namespaced ? "default" : "", .name = "keelson-version-probe"};
}

Task<Result<Value>> probe(Client client, Resource resource, std::string version) {
  const Range nothing = empty_range(resource);
  KEELSON_CO_TRY(const std::string path, api_path(resource, nothing.ns));
  const std::string target = fmt::format("{}?fieldSelector=metadata.name%3D{}&resourceVersion={}",
                                         path, nothing.name, version);
  co_return co_await with_timeout(10s, client.call({.target = target}));
}

}  // namespace keelson::proxy
