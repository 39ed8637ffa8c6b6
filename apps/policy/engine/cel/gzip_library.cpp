#define ZLIB_CONST
#include <zlib.h>

#include <array>

#include "apps/policy/engine/cel/libraries.h"

namespace keelson::policy {
namespace {

// Adding 16 to the window's bits asks zlib for gzip's framing.
constexpr int kGzipWindowBits = MAX_WBITS + 16;
// A few bytes of a request can stand for a great many.
constexpr std::size_t kMaxGzipOutput = 16U << 20U;

// Runs deflate or inflate over the whole input.
Result<std::string> run_zlib(z_stream& stream, int (*advance)(z_streamp, int),
                             std::string_view input) {
  stream.next_in = reinterpret_cast<const Bytef*>(input.data());
  stream.avail_in = static_cast<uInt>(input.size());
  std::string output;
  std::array<char, 16U << 10U> buffer{};
  while (output.size() <= kMaxGzipOutput) {
    stream.next_out = reinterpret_cast<Bytef*>(buffer.data());
    stream.avail_out = buffer.size();
    const int status = advance(&stream, advance == deflate ? Z_FINISH : Z_NO_FLUSH);
    output.append(buffer.data(), buffer.size() - stream.avail_out);
    if (status == Z_STREAM_END && stream.avail_in == 0) return output;
    // Several gzip streams in a row stand for their contents in a row.
    if ((status == Z_STREAM_END ? inflateReset(&stream) : status) != Z_OK) {
      return fail("gzip: {}", stream.msg != nullptr ? stream.msg : "unexpected end of the data");
    }
  }
  return Error(fmt::format("gzip: the result is larger than {} MiB", kMaxGzipOutput >> 20U),
               cel::kLimitExceeded);
}

Result<cel::Datum> gzip_text(const cel::Call& call) {
  z_stream stream{};
  if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, kGzipWindowBits, MAX_MEM_LEVEL,
                   Z_DEFAULT_STRATEGY) != Z_OK) {
    return fail("gzip: out of memory");
  }
  const Result<std::string> output = run_zlib(stream, deflate, call.text(0));
  deflateEnd(&stream);
  if (!output) return output.error();
  return cel::Datum::bytes(*output);
}

Result<cel::Datum> gunzip_bytes(const cel::Call& call) {
  z_stream stream{};
  if (inflateInit2(&stream, kGzipWindowBits) != Z_OK) return fail("gzip: out of memory");
  const Result<std::string> output = run_zlib(stream, inflate, call.text(0));
  inflateEnd(&stream);
  if (!output) return output.error();
  return Value(*output);
}

}  // namespace

void add_gzip_library(std::vector<cel::Function>& functions) {
  functions.insert(functions.end(), {{"gzip.compress", "string", gzip_text},
                                     {"gzip.decompress", "bytes", gunzip_bytes}});
}

}  // namespace keelson::policy
