#include "src/http/http1_reader.h"

namespace keelson::http {

Task<Result<Head>> Http1Reader::read_head(Http1Parser::Expect expect, std::size_t max_bytes,
                                          Instant deadline) {
  parser_ = std::make_unique<Http1Parser>(expect, max_bytes);
  std::string no_body;
  while (true) {
    KEELSON_CO_TRY(const std::size_t used, parser_->feed(input_, no_body));
    input_.erase(0, used);
    if (parser_->has_head()) co_return parser_->take_head();
    KEELSON_CO_CHECK(co_await read_ahead(deadline));
  }
}

Task<Result<>> Http1Reader::read_body(std::string* out) {
  const std::size_t before = out->size();
  while (true) {
    KEELSON_CO_TRY(const std::size_t used, parser_->feed(input_, *out));
    input_.erase(0, used);
    if (out->size() > before || parser_->done()) co_return {};
    if (out->empty()) release(*out);
    if (Result<> more = co_await read_ahead(); !more) {
      if (more.error().reason() == "Closed" && parser_->accept_end_of_input()) co_return {};
      co_return more;
    }
  }
}

}  // namespace keelson::http
