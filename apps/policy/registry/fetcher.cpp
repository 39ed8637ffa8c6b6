#include "apps/policy/registry/fetcher.h"

#include <algorithm>

#include "keelson/base/text.h"

#include "apps/policy/registry/destinations.h"

namespace keelson::policy::registry {
namespace {

constexpr std::size_t kMaxIdleOrigins = 64;
constexpr std::size_t kMaxRefusalBytes = 16U << 10U;
constexpr int kMaxRetries = 2;

bool is_redirect(int status) {
  return (status >= 301 && status <= 303) || status == 307 || status == 308;
}

bool is_passing_trouble(int status) { return status == 429 || (status >= 502 && status <= 504); }

// Counts a body's bytes towards a total, until it has been read or its task is cancelled.
class CountedBytes {
 public:
  explicit CountedBytes(std::size_t* total) : total_(total) {}
  CountedBytes(const CountedBytes&) = delete;
  CountedBytes& operator=(const CountedBytes&) = delete;
  ~CountedBytes() { *total_ -= own_; }

  void add(std::size_t bytes) {
    own_ += bytes;
    *total_ += bytes;
  }

 private:
  std::size_t* total_;
  std::size_t own_ = 0;
};

}  // namespace

Result<std::shared_ptr<Fetcher::Origin>> Fetcher::origin_for(const http::Url& url) {
  const std::string name = origin_of(url);
  if (const auto found = origins_.find(name); found != origins_.end()) return found->second;
  KEELSON_CHECK(check_destination(url));
  while (origins_.size() >= kMaxIdleOrigins) {
    const auto oldest = std::ranges::min_element(origins_, {}, [](const auto& entry) {
      return entry.second.use_count() > 1 ? Instant::max() : entry.second->last_used;
    });
    if (oldest->second.use_count() > 1) break;
    origins_.erase(oldest);
  }
  auto origin = std::make_shared<Origin>();
  KEELSON_TRY(
      origin->client,
      http::Client::make({.url = name, .tls = {.authorities = authorities_}, .dial_timeout = 5s}));
  origins_.emplace(name, origin);
  return origin;
}

Task<Result<std::string>> Fetcher::read_body(http::Body* body, std::size_t max_bytes) {
  const auto too_large = [&] {
    return Error(fmt::format("the answer is longer than {} bytes", max_bytes), "TooLarge");
  };
  if (body->length().value_or(0) > max_bytes) co_return too_large();
  CountedBytes counted(&arriving_bytes_);
  std::string whole;
  while (true) {
    KEELSON_CO_TRY(const std::string_view piece, co_await body->read());
    if (piece.empty()) co_return whole;
    if (piece.size() > max_bytes - whole.size()) co_return too_large();
    whole += piece;
    counted.add(piece.size());
    if (whole.size() > kSmallAnswerBytes && arriving_bytes_ > kMaxArrivingBytes) {
      co_return fail("more than {} MiB are arriving from registries", kMaxArrivingBytes >> 20U);
    }
  }
}

Task<Result<Fetched>> Fetcher::exchange(const Fetch* request) {
  KEELSON_CO_TRY(const std::shared_ptr<Origin> origin, origin_for(request->url));
  origin->last_used = now();
  const Semaphore::Permit turn = co_await origin->turns.acquire();
  http::Request sent{request->method, request->url.target, request->headers, request->body};
  sent.headers.set("user-agent", "keelson");
  KEELSON_CO_TRY(http::Response response, co_await origin->client->send(std::move(sent)));
  Fetched fetched{
      .status = response.status, .headers = std::move(response.headers), .url = request->url};
  if (fetched.is_success() && request->method != "HEAD") {
    KEELSON_CO_TRY(fetched.body, co_await read_body(&response.body, request->max_bytes));
  } else {
    // The status says enough, if the body cannot be had.
    fetched.body = (co_await read_body(&response.body, kMaxRefusalBytes)).value_or("");
  }
  co_return fetched;
}

Task<Result<Fetched>> Fetcher::fetch(Fetch request) {
  bool is_from_elsewhere = false;
  for (int redirects = 0, retries = 0;;) {
    KEELSON_CO_TRY(Fetched fetched, co_await exchange(&request));
    if (is_passing_trouble(fetched.status) && retries < kMaxRetries) {
      co_await sleep_for(retries++ == 0 ? 100ms : 400ms);
      continue;
    }
    fetched.is_from_elsewhere = is_from_elsewhere;
    if (!is_redirect(fetched.status) || !request.body.empty()) co_return fetched;
    if (++redirects > kMaxRedirects) co_return fail("more than {} redirects", kMaxRedirects);
    Result<http::Url> next = resolve_url(request.url, fetched.headers.get("location"));
    if (!next) co_return next.error().within("a redirect");
    if (origin_of(*next) != origin_of(request.url)) {
      const Result<> allowed = check_onward(request.url, *next, request.allows_insecure);
      if (!allowed) co_return allowed.error().within("a redirect is not followed");
      request.headers.remove("authorization");
      is_from_elsewhere = true;
    }
    request.url = *std::move(next);
  }
}

Result<http::Url> url_below(std::string_view base, std::string_view path) {
  while (base.ends_with('/')) base.remove_suffix(1);
  if (base.find_first_of("?#") != std::string_view::npos) return fail("the URL has a query");
  if (!base.starts_with("http://") && !base.starts_with("https://")) {
    return fail("the URL does not begin with https:// or http://");
  }
  return resolve_url({}, std::string(base).append(path));
}

}  // namespace keelson::policy::registry
