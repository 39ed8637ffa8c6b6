// Error: does not satisfy 'Sendable'|constraints not satisfied
#include "keelson/async/threads.h"

std::size_t length(const std::string& text);

keelson::Task<std::size_t> measure(const keelson::Pool& pool, std::string& text) {
#ifdef REJECTED
  return pool.run(length, std::ref(text));
#else
  return pool.run(length, text);
#endif
}
