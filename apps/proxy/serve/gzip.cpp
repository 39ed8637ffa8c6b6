#include "apps/proxy/serve/gzip.h"

#include <isa-l/igzip_lib.h>

#include <array>

#include "keelson/async/signal.h"

namespace keelson::proxy {
namespace {

class GzipSource final : public http::Body::Source {
 public:
  explicit GzipSource(http::Body plain) : plain_(std::move(plain)) {
    isal_deflate_init(&stream_);
    stream_.avail_in = 0;
    stream_.gzip_flag = IGZIP_GZIP;
    stream_.level = 1;
    stream_.level_buf = workspace_.data();
    stream_.level_buf_size = workspace_.size();
  }

  Task<Result<std::string_view>> read() override {
    // The server yields after so many bytes of output. Compression makes those far fewer than the
    // bytes worked through, so yield here too, or other requests would wait.
    co_await yield();
    stream_.next_out = output_.data();
    stream_.avail_out = output_.size();
    while (stream_.avail_out > 0 && stream_.internal_state.state != ZSTATE_END) {
      if (stream_.avail_in == 0 && stream_.end_of_stream == 0) {
        // To fill the buffer would take a millisecond, for which no other request could run.
        if (stream_.avail_out < output_.size()) break;
        KEELSON_CO_TRY(const std::string_view piece, co_await plain_.read());
        input_.assign(piece);
        stream_.next_in = reinterpret_cast<std::uint8_t*>(input_.data());
        stream_.avail_in = static_cast<std::uint32_t>(input_.size());
        stream_.end_of_stream = input_.empty() ? 1 : 0;
      }
      if (isal_deflate(&stream_) != COMP_OK) co_return Error("cannot compress the reply");
    }
    co_return std::string_view(reinterpret_cast<const char*>(output_.data()),
                               output_.size() - stream_.avail_out);
  }

 private:
  http::Body plain_;
  // A copy, since the library takes no pointer to const.
  std::string input_;
  isal_zstream stream_{};
  std::array<std::uint8_t, ISAL_DEF_LVL1_SMALL> workspace_{};
  std::array<std::uint8_t, 32U << 10U> output_{};
};

}  // namespace

http::Body gzipped(http::Body plain) {
  return http::Body(std::make_unique<GzipSource>(std::move(plain)));
}

}  // namespace keelson::proxy
