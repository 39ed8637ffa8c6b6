#include "apps/policy/engine/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

#include <array>

namespace keelson::policy {
namespace {

// Adding 16 to the window's bits asks zlib for gzip's framing.
constexpr int kGzipWindowBits = MAX_WBITS + 16;

// Runs deflate or inflate over the whole input.
Result<std::string> run_zlib(z_stream& stream, int (*advance)(z_streamp, int),
                             std::string_view input, std::size_t limit) {
  stream.next_in = reinterpret_cast<const Bytef*>(input.data());
  stream.avail_in = static_cast<uInt>(input.size());
  std::string output;
  std::array<char, 16U << 10U> buffer{};
  while (true) {
    stream.next_out = reinterpret_cast<Bytef*>(buffer.data());
    stream.avail_out = buffer.size();
    const int status = advance(&stream, advance == deflate ? Z_FINISH : Z_NO_FLUSH);
    output.append(buffer.data(), buffer.size() - stream.avail_out);
    if (output.size() > limit) break;
    if (status == Z_STREAM_END && stream.avail_in == 0) return output;
    if ((status == Z_STREAM_END ? inflateReset(&stream) : status) != Z_OK) {
      return fail("gzip: {}", stream.msg != nullptr ? stream.msg : "unexpected end of the data");
    }
  }
  return Error(fmt::format("gzip: the result is larger than {} MiB", limit >> 20U), kGzipTooLarge);
}

}  // namespace

Result<std::string> gzip(std::string_view bytes, std::size_t limit) {
  z_stream stream{};
  if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, kGzipWindowBits, MAX_MEM_LEVEL,
                   Z_DEFAULT_STRATEGY) != Z_OK) {
    return fail("gzip: out of memory");
  }
  Result<std::string> output = run_zlib(stream, deflate, bytes, limit);
  deflateEnd(&stream);
  return output;
}

Result<std::string> gunzip(std::string_view bytes, std::size_t limit) {
  z_stream stream{};
  if (inflateInit2(&stream, kGzipWindowBits) != Z_OK) return fail("gzip: out of memory");
  Result<std::string> output = run_zlib(stream, inflate, bytes, limit);
  inflateEnd(&stream);
  return output;
}

}  // namespace keelson::policy
