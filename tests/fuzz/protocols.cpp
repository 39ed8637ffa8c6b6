#include <sys/mman.h>
#include <unistd.h>

#include "keelson/api/protobuf.h"
#include "keelson/base/file.h"
#include "keelson/base/log.h"
#include "keelson/base/text.h"
#include "keelson/server/request.h"
#include "keelson/value/json.h"

#include "src/client/json_scan.h"
#include "src/client/kubeconfig.h"
#include "src/client/object_decoder.h"
#include "src/http/http1_parser.h"
#include "tests/fuzz/targets.h"

namespace keelson::fuzz {
namespace {

using Shape = detail::JsonSplitter::Shape;
using Expect = http::Http1Parser::Expect;

constexpr std::size_t kWhole = 1U << 30U;

// Ends with "refused" or the list's envelope.
std::vector<std::string> objects_in(std::string_view input, Shape shape, std::size_t piece_bytes) {
  detail::JsonSplitter splitter(shape);
  std::vector<std::string> objects;
  for (std::size_t at = 0; at < input.size(); at += piece_bytes) {
    // A copy, so that a sanitizer sees any use of a piece that has gone.
    const std::vector<char> piece(input.begin() + at,
                                  input.begin() + std::min(at + piece_bytes, input.size()));
    splitter.feed({piece.data(), piece.size()});
    auto text = splitter.next();
    for (; text && !text->empty(); text = splitter.next()) objects.emplace_back(*text);
    if (!text) {
      objects.emplace_back("refused");
      return objects;
    }
  }
  objects.push_back(splitter.envelope());
  return objects;
}

// All that a reader learns of one message and where it ends; empty unless it is whole.
Result<std::string> message_in(std::string_view input, Expect expect, std::size_t piece_bytes) {
  http::Http1Parser parser(expect, 1U << 16U);
  std::string body;
  std::size_t at = 0;
  for (std::size_t arrived = 0; !parser.done();) {
    const Result<std::size_t> used =
        at < arrived ? parser.feed(input.substr(at, arrived - at), body) : 0U;
    if (!used) return std::string();
    at += *used;
    if (*used > 0) continue;
    if (arrived == input.size()) break;
    arrived = std::min(arrived + piece_bytes, input.size());
  }
  if (!parser.has_head() || (!parser.done() && !parser.accept_end_of_input())) return std::string();
  const http::Head head = parser.take_head();
  if (head.length && *head.length != body.size()) return Error("the body has another length");
  std::string seen = fmt::format("{} {} {} {}\n", head.method, head.target, head.status, at);
  for (const auto& field : head.headers.fields()) {
    const std::string line = field.name + ": " + field.value;
    if (line.contains('\n') || line.contains('\r')) return Error("a field has a line break");
    seen += line + "\n";
  }
  return seen + body;
}

}  // namespace

// Only reads the text: it opens no file that this names, runs no plugin and dials nothing.
Verdict kubeconfig(std::string_view input) {
  const Descriptor file(::memfd_create("kubeconfig", MFD_CLOEXEC));
  if (!file || ::write(file.number(), input.data(), input.size()) != std::ssize(input)) {
    return system_error("writing a kubeconfig");
  }
  detail::Kubeconfig merged;
  if (!merged.add_file(fmt::format("/proc/self/fd/{}", file.number()))) return false;
  const Result<ClusterConfig> config = merged.select({});
  if (!config) return false;
  KEELSON_CHECK(http::Url::parse(config->connection.url));
  if (config->token.contains('\n')) return Error("the token has a line break");
  for (const auto& field : config->headers.fields()) {
    if ((field.name + field.value).contains('\n')) return Error("a header has a line break");
  }
  return true;
}

Verdict request_path(std::string_view input) {
  const std::string escaped = http::escape(input);
  KEELSON_TRY(const auto target, http::Target::parse(fmt::format("/?a={}", escaped)));
  if (target.parameter("a") != input) return Error("escaping changed the text");
  const std::size_t space = input.find(' ');
  if (space == std::string_view::npos) return false;
  const auto asked = Attributes::parse(input.substr(0, space), input.substr(space + 1));
  if (!asked) return false;
  for (const std::string& part : {asked->ns, asked->resource, asked->subresource, asked->name}) {
    if (part == "." || part == ".." || part.contains('/')) {
      return fail("{} would be authorized as one segment", quote(part));
    }
  }
  if (asked->is_resource && asked->resource.empty()) return Error("a resource has no name");
  return true;
}

Verdict protobuf_object(std::string_view input) {
  protobuf::Splitter splitter(Shape::watch);
  splitter.feed(input);
  const Result<protobuf::Event> event = protobuf::read_event(splitter.next().value_or(""));
  const auto decoded = protobuf::decode(event && !event->object.empty() ? event->object : input);
  if (!decoded) return false;
  const std::optional<std::string> bytes = protobuf::encode(decoded->value);
  if (!bytes) return true;
  KEELSON_TRY(const protobuf::Decoded again, protobuf::decode(*bytes));
  if (!again.is_whole) return Error("it cannot read what it wrote");
  // A time that is set but zero reads as null, and is then left out.
  if (decoded->is_whole && !to_json(decoded->value).contains("null") &&
      again.value != decoded->value)
    return Error("it reads back as another object");
  return true;
}

Verdict watch_framing(std::string_view input) {
  // The decoder warns of each part that it leaves out.
  log::configure(log::Level::error, log::Format::plain);
  const Query query{.resource = {.version = "v1", .plural = "pods", .kind = "Pod"}};
  const detail::ObjectDecoder decoder(query, {.wire_json = true});
  bool has_decoded = false;
  for (const Shape shape : {Shape::watch, Shape::list}) {
    const std::vector<std::string> objects = objects_in(input, shape, kWhole);
    if (objects != objects_in(input, shape, 1) || objects != objects_in(input, shape, 7)) {
      return Error("the objects depend on where the text is cut");
    }
    for (const std::string& text : std::span(objects).first(objects.size() - 1)) {
      has_decoded |=
          shape == Shape::watch ? decoder.event(text).has_value() : decoder.item(text).has_value();
    }
  }
  return has_decoded;
}

Verdict http1(std::string_view input) {
  bool is_whole = false;
  for (const Expect expect : {Expect::request, Expect::response}) {
    KEELSON_TRY(const std::string whole, message_in(input, expect, kWhole));
    KEELSON_TRY(const std::string cut, message_in(input, expect, 3));
    if (whole != cut) return fail("it reads {} whole, and {} in pieces", quote(whole), quote(cut));
    is_whole |= !whole.empty();
  }
  return is_whole;
}

}  // namespace keelson::fuzz
