#include "apps/proxy/fleet/view/inquiry.h"

#include <algorithm>

#include "keelson/api/names.h"
#include "keelson/base/text.h"

namespace keelson::proxy::fleet {
namespace {

Petition petition_of(const Call& call) {
  Petition petition{call.caller, call.user, call.attributes};
  petition.asked.target.parameters.clear();
  return petition;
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
Result<> take_extensions(Call& call, Inquiry& inquiry) {
  http::Target& target = call.attributes.target;
  const auto labels = std::ranges::find_if(
      target.parameters, [](const auto& given) { return given.first == "labelSelector"; });
  if (labels != target.parameters.end()) {
    KEELSON_TRY(inquiry.search,
                Search::take_from(labels->second, std::chrono::system_clock::now()));
  }
  if (const std::string_view text = target.parameter("partial"); !text.empty()) {
    const std::optional<bool> is_partial = parse_boolean(text);
    if (!is_partial) return fail("partial {} is not true or false", quote(text));
    inquiry.search.is_partial = *is_partial;
  }
  if (prefers_table(call.request.headers.get("accept"))) {
    KEELSON_TRY(inquiry.table, parse_include(target.parameter("includeObject")));
    call.request.headers.remove("accept");
  }
  std::erase_if(target.parameters, [](const auto& given) {
    return given.first == "partial" || given.first == "includeObject" || given.first == "pretty";
  });
  return {};
}

Result<> read_position(Inquiry& inquiry) {
  const Reading& reading = inquiry.reading;
  if (!reading.version.empty() && reading.version != "0") {
    KEELSON_TRY(inquiry.versions, parse_vector(reading.version));
    inquiry.is_exact = reading.match == Reading::Match::exact ||
                       (reading.verb == Reading::Verb::list &&
                        reading.match == Reading::Match::unset && reading.limit > 0);
  }
  if (reading.continue_token.empty()) return {};
  if (inquiry.search.reshapes()) return fail("a search with order, limit or count has no pages");
  KEELSON_TRY(PageToken token, PageToken::parse(reading.continue_token));
  inquiry.versions = std::move(token.versions);
  inquiry.is_exact = true;
  inquiry.first_cluster = token.cluster;
  if (token.within.empty()) return {};
  const auto within = ContinueToken::parse(token.within, inquiry.resource(), reading.ns);
  if (!within) return fail("continue holds no valid token for the cluster {}", token.cluster);
  inquiry.after = within->last;
  return {};
}

}  // namespace

Result<Inquiry> Inquiry::of_read(const Call& call, std::shared_ptr<const Layout> layout,
                                 bool is_search_path) {
  Inquiry inquiry{.layout = std::move(layout), .petition = petition_of(call)};
  Call plain = call;
  KEELSON_CHECK(take_extensions(plain, inquiry));
  Reading& reading = inquiry.reading;
  KEELSON_TRY(reading, Reading::parse(plain, inquiry.resource()));
  if (reading.verb == Reading::Verb::get) {
    reading.fields = FieldSelector({{"metadata.name", true, reading.name}});
  }
  if (is_search_path && reading.verb != Reading::Verb::watch) {
    reading.verb = Reading::Verb::list;
    reading.limit = 0;
    if (reading.version.empty()) reading.version = "0";
    inquiry.items_have_kinds = true;
  }
  KEELSON_CHECK(inquiry.search.take_from(reading.fields, *inquiry.layout));
  KEELSON_TRY(inquiry.selection,
              Selection::make(*inquiry.layout, reading.ns, reading.labels, reading.fields));
  if (reading.verb == Reading::Verb::watch) {
    if (inquiry.search.reads_bodies() || inquiry.search.reshapes()) {
      return fail(
          "a watch can search by cluster and name, but not by owner, age or other fields "
          "than the API server's, and has no order, limit or count");
    }
    if (inquiry.table) reading.sends_bookmarks = reading.marks_end_of_objects = false;
  }
  KEELSON_CHECK(read_position(inquiry));
  inquiry.petition.takes_old_data = !reading.version.empty() || inquiry.versions;
  inquiry.petition.is_optional = inquiry.search.is_partial;
  return inquiry;
}

Result<Inquiry> Inquiry::of_whereabouts(const Call& call, std::shared_ptr<const Layout> layout) {
  const Attributes& asked = call.attributes;
  const std::string ns = layout->resource().namespaced ? asked.ns : "";
  // Else a right in one namespace would tell which objects a cluster has outside any.
  const bool suits_scope = layout->resource().namespaced
                               ? is_path_segment(ns)
                               : asked.ns == (asked.resource == "namespaces" ? asked.name : "");
  if (!is_path_segment(asked.name) || !suits_scope) {
    return fail("the path does not name an object");
  }
  const Selection selection = Selection::of(*layout, {.ns = ns, .name = asked.name});
  return Inquiry{.layout = std::move(layout),
                 .petition = petition_of(call),
                 .reading = {.ns = ns, .name = asked.name},
                 .selection = selection};
}

}  // namespace keelson::proxy::fleet
