#pragma once

#include <map>
#include <memory>
#include <string>

#include "keelson/async/signal.h"
#include "keelson/http/client.h"
#include "keelson/http/url.h"

namespace keelson::policy::registry {

// A plain value.
struct Fetch {
  http::Url url;
  std::string method = "GET";
  // Authorization goes only to the URL's own origin, and along no redirect that leaves it.
  http::Headers headers;
  std::string body;
  // A longer answer is an error with the reason "TooLarge".
  std::size_t max_bytes = 0;
  bool allows_insecure = false;
};

// A plain value.
struct Fetched {
  bool is_success() const { return status / 100 == 2; }

  int status = 0;
  http::Headers headers;
  std::string body;
  // Where the answer came from, and whether a redirect left the first origin on the way there.
  http::Url url;
  bool is_from_elsewhere = false;
};

// Reads whole answers from servers that it does not trust, over connections that it keeps. It
// obeys HTTPS_PROXY, HTTP_PROXY and NO_PROXY. The caller limits the time. One loop.
class Fetcher {
 public:
  using OneLoop = void;

  static constexpr int kMaxRedirects = 5;
  static constexpr std::size_t kRequestsPerOrigin = 256;
  // What all the answers that are arriving may hold. Small ones are exempt, so that registries that
  // send without end cannot stop the others from being read.
  static constexpr std::size_t kMaxArrivingBytes = 256U << 20U;
  static constexpr std::size_t kSmallAnswerBytes = 128U << 10U;

  // `authorities` is PEM, or empty for the system's.
  explicit Fetcher(std::string authorities) : authorities_(std::move(authorities)) {}

  // Any status is an answer. It follows the redirects of a GET or a HEAD, and tries twice more
  // after a 429, 502, 503 or 504. No error quotes a query, which may hold a token.
  Task<Result<Fetched>> fetch(Fetch request);

 private:
  struct Origin {
    std::unique_ptr<http::Client> client;
    Semaphore turns{kRequestsPerOrigin};
    Instant last_used;
  };

  Result<std::shared_ptr<Origin>> origin_for(const http::Url& url);
  Task<Result<Fetched>> exchange(const Fetch* request);
  Task<Result<std::string>> read_body(http::Body* body, std::size_t max_bytes);

  std::string authorities_;
  std::map<std::string, std::shared_ptr<Origin>> origins_;
  std::size_t arriving_bytes_ = 0;
};

// A file below `base`, which is a URL without a query, such as a TUF mirror's or Rekor's.
Result<http::Url> url_below(std::string_view base, std::string_view path);

}  // namespace keelson::policy::registry
