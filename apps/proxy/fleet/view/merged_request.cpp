#include "apps/proxy/fleet/view/merged_request.h"

#include <algorithm>

#include "keelson/api/names.h"
#include "keelson/base/text.h"

#include "apps/proxy/fleet/view/events.h"

namespace keelson::proxy::fleet {
namespace {

AccessRequest access_request_of(const Call& call) {
  AccessRequest access_request{call.caller, call.user, call.attributes};
  access_request.asked.target.parameters.clear();
  return access_request;
}

bool prefers_table(std::string_view accept) {
  std::vector<std::string_view> words = split(accept.substr(0, accept.find(',')), ';');
  std::ranges::transform(words, words.begin(), trim);
  std::ranges::sort(words);
  return words ==
         std::vector<std::string_view>{"application/json", "as=Table", "g=meta.k8s.io", "v=v1"};
}

Result<Table::Include> parse_include(std::string_view text) {
  if (text.empty() || text == "Metadata") return Table::Include::metadata;
  if (text == "Object") return Table::Include::object;
  if (text == "None") return Table::Include::none;
  return fail("includeObject {} is not None, Metadata or Object", quote(text));
}

// Takes out of the call what only the merged view understands.
Result<> take_extensions(Call& call, MergedRequest& request) {
  http::Target& target = call.attributes.target;
  const auto labels = std::ranges::find_if(
      target.parameters, [](const auto& given) { return given.first == "labelSelector"; });
  if (labels != target.parameters.end()) {
    KEELSON_TRY(request.search,
                Search::take_from(labels->second, std::chrono::system_clock::now()));
  }
  if (const std::string_view text = target.parameter("partial"); !text.empty()) {
    const std::optional<bool> is_partial = parse_boolean(text);
    if (!is_partial) return fail("partial {} is not true or false", quote(text));
    request.search.is_partial = *is_partial;
  }
  // `kubectl describe` must not lose an object's Events because another member is down.
  if (asks_for_events_by_uid(call.attributes)) request.search.is_partial = true;
  if (prefers_table(call.request.headers.get("accept"))) {
    KEELSON_TRY(request.table, parse_include(target.parameter("includeObject")));
    call.request.headers.remove("accept");
  }
  std::erase_if(target.parameters, [](const auto& given) {
    return given.first == "partial" || given.first == "includeObject" || given.first == "pretty";
  });
  return {};
}

Result<> read_position(MergedRequest& request) {
  const ReadRequest& read = request.read;
  if (!read.version.empty() && read.version != "0") {
    KEELSON_TRY(request.versions, parse_vector(read.version));
    request.is_exact = read.match == ReadRequest::Match::exact ||
                       (read.verb == ReadRequest::Verb::list &&
                        read.match == ReadRequest::Match::unset && read.limit > 0);
  }
  if (read.continue_token.empty()) return {};
  if (const std::int64_t offset = parse_integer(read.continue_token).value_or(-1); offset >= 0) {
    request.search.offset = static_cast<std::size_t>(offset);
    request.search.pages_by_offset = true;
    return {};
  }
  if (request.search.reshapes()) {
    return fail("continue must be an offset in a search with order, limit, offset or count");
  }
  KEELSON_TRY(PageToken token, PageToken::parse(read.continue_token));
  request.versions = std::move(token.versions);
  request.is_exact = true;
  request.first_cluster = token.cluster;
  if (token.within.empty()) return {};
  const auto within = ContinueToken::parse(token.within, request.resource(), read.ns);
  if (!within) return fail("continue holds no valid token for the cluster {}", token.cluster);
  request.after = within->last;
  return {};
}

}  // namespace

Result<MergedRequest> MergedRequest::of_read(const Call& call, std::shared_ptr<const Layout> layout,
                                             bool is_search_path) {
  MergedRequest request{.layout = std::move(layout), .access_request = access_request_of(call)};
  Call plain = call;
  KEELSON_CHECK(take_extensions(plain, request));
  ReadRequest& read = request.read;
  KEELSON_TRY(read, ReadRequest::parse(plain, request.resource()));
  if (read.verb == ReadRequest::Verb::get) {
    read.fields = FieldSelector({{"metadata.name", true, read.name}});
  }
  if (is_search_path && read.verb != ReadRequest::Verb::watch) {
    read.verb = ReadRequest::Verb::list;
    read.limit = 0;
    if (read.version.empty()) read.version = "0";
    request.items_have_kinds = true;
  }
  KEELSON_CHECK(request.search.take_from(read.fields, *request.layout));
  KEELSON_TRY(request.selection,
              Selection::make(*request.layout, read.ns, read.labels, read.fields));
  if (read.verb != ReadRequest::Verb::list &&
      (request.search.reads_bodies() || request.search.reshapes())) {
    return fail(
        "a {} can search by cluster, namespace and name, but not by owner, age or other fields "
        "than the API server's, and has no order, limit, offset or count",
        call.attributes.verb);
  }
  if (read.verb == ReadRequest::Verb::watch && request.table) {
    read.sends_bookmarks = read.marks_end_of_objects = false;
  }
  request.is_read_by_name = read.verb == ReadRequest::Verb::get;
  KEELSON_CHECK(read_position(request));
  request.access_request.accepts_stale = !read.version.empty() || request.versions;
  request.access_request.is_optional = request.search.is_partial;
  return request;
}

Result<MergedRequest> MergedRequest::of_named_object(const Call& call,
                                                     std::shared_ptr<const Layout> layout) {
  const Attributes& asked = call.attributes;
  const std::string ns = layout->resource().namespaced ? asked.ns : "";
  // The path's namespace must suit the resource's scope. Otherwise a right in one namespace would
  // reveal which cluster-scoped objects a member has.
  const bool suits_scope = layout->resource().namespaced
                               ? is_path_segment(ns)
                               : asked.ns == (asked.resource == "namespaces" ? asked.name : "");
  if (!is_path_segment(asked.name) || !suits_scope) {
    return fail("the path does not name an object");
  }
  const Selection selection = Selection::of(*layout, {.ns = ns, .name = asked.name});
  // A GET of any other subresource, such as exec or proxy, may change something.
  const bool only_reads =
      asked.verb == "get" &&
      (asked.subresource == "log" || asked.subresource == "status" || asked.subresource == "scale");
  return MergedRequest{.layout = std::move(layout),
                       .access_request = access_request_of(call),
                       .read = {.ns = ns, .name = asked.name},
                       .selection = selection,
                       .is_read_by_name = only_reads};
}

}  // namespace keelson::proxy::fleet
