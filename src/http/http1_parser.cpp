#include "src/http/http1_parser.h"

#include <boost/beast/http/basic_parser.hpp>
#include <boost/beast/http/status.hpp>

#include <variant>

#include "keelson/base/text.h"

namespace keelson::http {
namespace {

namespace beast = boost::beast;

Error malformed(std::string_view why) {
  return Error(fmt::format("malformed HTTP: {}", why), "Malformed");
}

// What the parser's callbacks have collected.
struct ParsedMessage {
  Head head;
  int version = 0;
  std::string* body = nullptr;
};

template <bool kIsRequest>
class BeastParser final : public beast::http::basic_parser<kIsRequest> {
 public:
  explicit BeastParser(ParsedMessage* into) : into_(into) {
    this->body_limit(std::numeric_limits<std::uint64_t>::max());
    this->header_limit(std::numeric_limits<std::uint32_t>::max());
  }

 private:
  using Text = beast::string_view;
  using Code = beast::error_code;

  void on_request_impl(beast::http::verb /*verb*/, Text method, Text target, int version,
                       Code& /*code*/) override {
    into_->head.method = std::string(method);
    into_->head.target = std::string(target);
    into_->version = version;
  }
  void on_response_impl(int status, Text /*reason*/, int version, Code& /*code*/) override {
    into_->head.status = status;
    into_->version = version;
  }
  void on_field_impl(beast::http::field /*field*/, Text name, Text value, Code& /*code*/) override {
    // Trailers are dropped, so that none can be mistaken for a header.
    if (!past_head_)
      into_->head.headers.add({name.data(), name.size()}, {value.data(), value.size()});
  }
  void on_header_impl(Code& /*code*/) override { past_head_ = true; }
  std::size_t on_body_impl(Text bytes, Code& /*code*/) override {
    into_->body->append(bytes.data(), bytes.size());
    return bytes.size();
  }
  std::size_t on_chunk_body_impl(std::uint64_t /*left*/, Text bytes, Code& code) override {
    return on_body_impl(bytes, code);
  }
  void on_body_init_impl(const boost::optional<std::uint64_t>& /*length*/, Code&) override {}
  void on_chunk_header_impl(std::uint64_t /*size*/, Text /*extensions*/, Code&) override {}
  void on_finish_impl(Code& /*code*/) override {}

  ParsedMessage* into_;
  bool past_head_ = false;
};

// Beast accepts an unknown transfer encoding, a list of lengths, and chunks in HTTP/1.0. Each could
// be used to smuggle a request, so they are refused here.
Result<> check_framing(const Headers& headers, int version) {
  const auto encodings = headers.all("transfer-encoding");
  const auto lengths = headers.all("content-length");
  if (encodings.size() + lengths.size() > 1) return malformed("the body's length is given twice");
  if (!lengths.empty() && !parse_integer(lengths.front())) return malformed("bad Content-Length");
  if (!encodings.empty() && (version < 11 || !equal_ignoring_case(encodings.front(), "chunked"))) {
    return malformed("unsupported Transfer-Encoding");
  }
  return {};
}

}  // namespace

struct Http1Parser::State {
  using Parser = std::variant<BeastParser<true>, BeastParser<false>>;

  State(Expect expect, std::size_t limit)
      : max_head_bytes(limit),
        parser(expect == Expect::request ? Parser(std::in_place_index<0>, &parsed)
                                         : Parser(std::in_place_index<1>, &parsed)) {
    if (expect == Expect::response_without_body) std::get<1>(parser).skip(true);
  }

  Result<std::size_t> put(std::string_view input) {
    beast::error_code code;
    const boost::asio::const_buffer bytes(input.data(), input.size());
    const std::size_t used = std::visit([&](auto& one) { return one.put(bytes, code); }, parser);
    if (code && code != beast::http::error::need_more) return malformed(code.message());
    return used;
  }

  // Beast gets the head whole, once its end has been found here.
  Result<std::size_t> feed_head(std::string_view input) {
    for (std::size_t at = input.find('\n', scanned); at < std::min(input.size(), max_head_bytes);
         at = input.find('\n', at + 1)) {
      if (at == 0 || input[at - 1] != '\r') return malformed("a line does not end with CR LF");
      if (at >= 3 && input[at - 2] == '\n') return parse_head(input.substr(0, at + 1));
    }
    scanned = input.size();
    if (scanned < max_head_bytes) return 0;
    return Error(fmt::format("the header is larger than {} bytes", max_head_bytes), "TooLarge");
  }

  Result<std::size_t> parse_head(std::string_view text) {
    if (text.contains("\n ") || text.contains("\n\t")) return malformed("a folded header line");
    KEELSON_TRY(const std::size_t used, put(text));
    if (used != text.size()) return malformed("an incomplete header");
    Head& head = parsed.head;
    KEELSON_CHECK(check_framing(head.headers, parsed.version));
    std::visit(
        [&](auto& one) {
          if (one.is_done()) {
            head.length = 0;
          } else if (const auto length = one.content_length()) {
            head.length = *length;
          }
          keeps_alive = one.keep_alive();
          one.eager(true);
        },
        parser);
    has_head = true;
    return used;
  }

  ParsedMessage parsed;
  std::size_t max_head_bytes;
  std::size_t scanned = 0;
  std::size_t left_over = 0;
  bool has_head = false;
  bool keeps_alive = false;
  Parser parser;
};

Http1Parser::Http1Parser(Expect expect, std::size_t max_head_bytes)
    : state_(std::make_unique<State>(expect, max_head_bytes)) {}
Http1Parser::~Http1Parser() = default;

Result<std::size_t> Http1Parser::feed(std::string_view input, std::string& body) {
  if (!has_head()) return state_->feed_head(input);
  if (input.empty() || done()) return 0;
  // Once it has seen a lone last chunk, Beast asserts that it is next given five bytes.
  if (state_->left_over >= 3 && input.size() < 5 && input.starts_with("0\r\n")) return 0;
  state_->parsed.body = &body;
  KEELSON_TRY(const std::size_t used, state_->put(input));
  state_->left_over = input.size() - used;
  if (!done() && state_->left_over > state_->max_head_bytes) {
    return malformed("a chunk's header or the trailer is too long");
  }
  return used;
}

bool Http1Parser::accept_end_of_input() {
  if (!has_head()) return false;
  beast::error_code code;
  std::visit([&](auto& one) { one.put_eof(code); }, state_->parser);
  return !code;
}

bool Http1Parser::has_head() const { return state_->has_head; }
Head Http1Parser::take_head() { return std::move(state_->parsed.head); }
bool Http1Parser::done() const {
  return std::visit([](const auto& one) { return one.is_done(); }, state_->parser);
}
bool Http1Parser::keeps_alive() const { return state_->keeps_alive; }
bool Http1Parser::is_version_1_0() const { return state_->parsed.version == 10; }

std::string_view reason_phrase(int status) {
  const auto words = beast::http::obsolete_reason(static_cast<beast::http::status>(status));
  return {words.data(), words.size()};
}

}  // namespace keelson::http
