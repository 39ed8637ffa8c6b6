#include "apps/proxy/serve/read_request.h"

#include <algorithm>
#include <array>

#include "keelson/api/names.h"
#include "keelson/api/paths.h"
#include "keelson/base/base64url.h"
#include "keelson/base/text.h"
#include "keelson/value/json.h"

namespace keelson::proxy {
namespace {

// Each term is tested on every object while the loop's other requests wait, so their number is
// bounded.
constexpr std::size_t kMaxTerms = 64;

Result<> check_path(const Attributes& asked, const Resource& resource, const ReadRequest& read) {
  const Result<std::string> path = unescaped_api_path(
      resource, read.ns, asked.is_name_in_path ? std::string_view(asked.name) : "");
  if (!path || *path != asked.target.path || (!resource.namespaced && !read.ns.empty())) {
    return fail("the path is not served from the cache");
  }
  return {};
}

Result<> check_parameters(const http::Target& target) {
  constexpr auto kKnown = std::to_array<std::string_view>(
      {"allowWatchBookmarks", "continue", "fieldSelector", "labelSelector", "limit",
       "resourceVersion", "resourceVersionMatch", "sendInitialEvents", "timeout", "timeoutSeconds",
       "watch"});
  std::array<bool, kKnown.size()> is_given{};
  for (const auto& [name, text] : target.parameters) {
    const auto place = static_cast<std::size_t>(std::ranges::find(kKnown, name) - kKnown.begin());
    if (place == kKnown.size()) return fail("the parameter {} is not supported", quote(name));
    if (std::exchange(is_given.at(place), true)) return fail("{} is given twice", name);
  }
  return {};
}

const std::string* given_parameter(const http::Target& target, std::string_view name) {
  for (const auto& [given, text] : target.parameters) {
    if (given == name) return &text;
  }
  return nullptr;
}

std::optional<bool> boolean_parameter(const http::Target& target, std::string_view name) {
  const std::string* text = given_parameter(target, name);
  if (text == nullptr) return std::nullopt;
  // The API server reads every value but "0" and "false" as true.
  return *text != "0" && !equal_ignoring_case(*text, "false");
}

Result<std::int64_t> count_parameter(const http::Target& target, std::string_view name) {
  const std::string* text = given_parameter(target, name);
  const std::optional<std::int64_t> count = text != nullptr ? parse_integer(*text) : 0;
  if (!count || *count < 0) return fail("{} must be a whole number from 0 up", name);
  return *count;
}

// Reads the Accept header, up to the first clause that asks for another form of the objects than
// the ones before it. A caller who prefers protobuf that is not offered gets JSON, if it accepts
// that.
Result<> negotiate(std::string_view accept, ProtobufPart offered, ReadRequest& read) {
  const std::vector<std::string_view> metadata_view = {read.verb == ReadRequest::Verb::list
                                                           ? "as=PartialObjectMetadataList"
                                                           : "as=PartialObjectMetadata",
                                                       "g=meta.k8s.io", "v=v1"};
  std::optional<bool> first_view;
  for (const std::string_view clause : split(accept.empty() ? "*/*" : accept, ',')) {
    std::vector<std::string_view> words = split(clause, ';');
    std::ranges::transform(words, words.begin(), trim);
    const std::string_view type = words.front();
    words.erase(words.begin());
    if (read.verb == ReadRequest::Verb::watch) std::erase(words, "stream=watch");
    std::ranges::sort(words);
    const bool is_metadata = words == metadata_view;
    if ((!is_metadata && !words.empty()) || first_view.value_or(is_metadata) != is_metadata) break;
    first_view = read.metadata_only = is_metadata;
    read.accepts_json = type == "application/json" || type == "application/*" || type == "*/*";
    if (type != protobuf::kContentType) break;
    if (offered >= (is_metadata ? ProtobufPart::metadata : ProtobufPart::whole)) {
      read.encoding = Encoding::protobuf;
    }
  }
  if (read.accepts_json || read.encoding == Encoding::protobuf) return {};
  return Error("the cache answers in JSON only", "NotAcceptable", 406);
}

bool offers_gzip(std::string_view encodings) {
  return std::ranges::any_of(split(encodings, ','),
                             [](std::string_view each) { return trim(each) == "gzip"; });
}

Result<> read_list_options(const http::Target& target, ReadRequest& read) {
  KEELSON_TRY(read.labels, LabelSelector::parse(target.parameter("labelSelector")));
  KEELSON_TRY(read.fields, FieldSelector::parse(target.parameter("fieldSelector")));
  if (read.labels.requirements().size() + read.fields.requirements().size() > kMaxTerms) {
    return fail("the selectors have more than {} terms", kMaxTerms);
  }
  KEELSON_TRY(const std::int64_t limit, count_parameter(target, "limit"));
  read.limit = read.version == "0" ? 0 : static_cast<std::size_t>(limit);
  KEELSON_TRY(const std::int64_t seconds, count_parameter(target, "timeoutSeconds"));
  constexpr std::int64_t kYearSeconds = 365L * 24 * 3600;
  read.lifetime = std::chrono::seconds(std::min(seconds, kYearSeconds));
  read.continue_token = target.parameter("continue");
  const std::string_view match = target.parameter("resourceVersionMatch");
  if (match == "NotOlderThan") {
    read.match = ReadRequest::Match::not_older_than;
  } else if (match == "Exact") {
    read.match = ReadRequest::Match::exact;
  } else if (!match.empty()) {
    return fail("resourceVersionMatch must be Exact or NotOlderThan");
  }
  return {};
}

Result<> check_list(const http::Target& target, const ReadRequest& read) {
  if (given_parameter(target, "sendInitialEvents") != nullptr) {
    return fail("sendInitialEvents is forbidden for a list");
  }
  if (read.match != ReadRequest::Match::unset && read.version.empty()) {
    return fail("resourceVersionMatch is forbidden without a resourceVersion");
  }
  if (read.match == ReadRequest::Match::exact && read.version == "0") {
    return fail("resourceVersionMatch Exact is forbidden for resourceVersion 0");
  }
  if (!read.continue_token.empty() && !read.version.empty()) {
    return fail("a resourceVersion is forbidden with continue");
  }
  return {};
}

Result<> read_watch_options(const http::Target& target, ReadRequest& read) {
  const std::optional<bool> initial = boolean_parameter(target, "sendInitialEvents");
  read.sends_bookmarks = boolean_parameter(target, "allowWatchBookmarks").value_or(false);
  if (read.match != (initial ? ReadRequest::Match::not_older_than : ReadRequest::Match::unset)) {
    return fail("a watch takes sendInitialEvents and resourceVersionMatch=NotOlderThan together");
  }
  if (!read.continue_token.empty()) return fail("continue is forbidden for a watch");
  read.sends_objects = initial.value_or(read.version.empty() || read.version == "0");
  // The API server also treats a watch without a resourceVersion as a streaming list, and sends the
  // bookmark that ends the initial events.
  read.marks_end_of_objects = read.sends_objects && read.sends_bookmarks;
  return {};
}

}  // namespace

Result<ReadRequest> ReadRequest::parse(const Call& call, const Resource& resource,
                                       ProtobufPart offered) {
  const Attributes& asked = call.attributes;
  const http::Headers& headers = call.request.headers;
  if (call.request.method != "GET" || !asked.is_read() || headers.contains("upgrade")) {
    return fail("only a plain GET is served from the cache");
  }
  ReadRequest read{.ns = resource.namespaced ? asked.ns : ""};
  KEELSON_CHECK(check_path(asked, resource, read));
  KEELSON_CHECK(check_parameters(asked.target));
  if (asked.verb != "get") read.verb = asked.verb == "list" ? Verb::list : Verb::watch;
  KEELSON_CHECK(negotiate(headers.get("accept"), offered, read));
  read.accepts_gzip = offers_gzip(headers.get("accept-encoding"));
  read.version = asked.target.parameter("resourceVersion");
  if (read.verb == Verb::get) {
    read.name = asked.name;
    return read;
  }
  KEELSON_CHECK(read_list_options(asked.target, read));
  KEELSON_CHECK(read.verb == Verb::list ? check_list(asked.target, read)
                                        : read_watch_options(asked.target, read));
  return read;
}

std::optional<ContinueToken> ContinueToken::parse(std::string_view text, const Resource& resource,
                                                  std::string_view ns) {
  const Value token = parse_json(decode_base64url(text).value_or("")).value_or(Value());
  std::string_view start = token["start"].as_string();
  const Version version = token["rv"].as_integer();
  if (token["v"] != "meta.k8s.io/v1" || version <= 0 || !start.ends_with('\0')) return std::nullopt;
  start.remove_suffix(1);
  // The API server's watch cache begins the key with a slash, and its etcd reader does not.
  if (start.starts_with('/')) start.remove_prefix(1);
  const std::vector<std::string_view> parts = split(start, '/');
  if (parts.size() != (resource.namespaced && ns.empty() ? 2U : 1U) ||
      !std::ranges::all_of(parts, is_path_segment)) {
    return std::nullopt;
  }
  return ContinueToken{version, Key(parts.size() == 2 ? parts.front() : ns, parts.back())};
}

std::string ContinueToken::text(std::string_view ns) const {
  const std::string start = std::string(ns.empty() ? last.text() : last.name()) + '\0';
  return encode_base64url(
      fmt::format(R"({{"v":"meta.k8s.io/v1","rv":{},"start":{}}})", version, to_json(start)));
}

}  // namespace keelson::proxy
