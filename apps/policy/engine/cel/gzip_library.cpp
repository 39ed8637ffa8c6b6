#include "apps/policy/engine/cel/libraries.h"
#include "apps/policy/engine/gzip.h"

namespace keelson::policy {
namespace {

// A few bytes of a request can stand for a great many.
constexpr std::size_t kMaxGzipOutput = 16U << 20U;

Error as_cel_error(const Error& error) {
  return error.reason() == kGzipTooLarge ? Error(error.message(), cel::kLimitExceeded) : error;
}

Result<cel::Datum> gzip_text(const cel::Call& call) {
  const Result<std::string> output = gzip(call.text(0), kMaxGzipOutput);
  if (!output) return as_cel_error(output.error());
  return cel::Datum::bytes(*output);
}

Result<cel::Datum> gunzip_bytes(const cel::Call& call) {
  const Result<std::string> output = gunzip(call.text(0), kMaxGzipOutput);
  if (!output) return as_cel_error(output.error());
  return Value(*output);
}

}  // namespace

void add_gzip_library(std::vector<cel::Function>& functions) {
  functions.insert(functions.end(), {{"gzip.compress", "string", gzip_text},
                                     {"gzip.decompress", "bytes", gunzip_bytes}});
}

}  // namespace keelson::policy
