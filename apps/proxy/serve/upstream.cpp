#include "apps/proxy/serve/upstream.h"

#include <algorithm>

#include "apps/proxy/serve/cached_read.h"
#include "apps/proxy/serve/read_cost.h"
#include "apps/proxy/serve/replies.h"

namespace keelson::proxy {
namespace {

// The API server's history may reach further back than the cache's, so a few watches that resume
// from before the cache's history are forwarded. The rest get 410 and list again from the cache,
// which spares the server when many reconnect at once.
constexpr long kMaxOldWatches = 64;
// Lists that are cheaper forwarded are forwarded until those in flight cost this many proofs.
// Further ones share a proof, which then adds little to the server's load.
constexpr std::size_t kProofsInFlight = 4;

metrics::Counter answers_from(std::string_view source) {
  return {"keelson_proxy_answers_total",
          "Requests, by where their answer came from.",
          {{"source", source}}};
}

// A watch from an earlier epoch is not forwarded, since a restored cluster might accept it.
bool resumes_before_history(const ReadRequest& read, const StoreSnapshot& known) {
  const Version version = parse_version(read.version).value_or(0);
  return read.verb == ReadRequest::Verb::watch && !read.sends_objects && version > 0 &&
         version < known.oldest && !known.is_of_earlier_epoch(version);
}

// Adds to a total for as long as it lasts.
class Addend {
 public:
  Addend(std::size_t* total, std::size_t amount) : total_(total), amount_(amount) {
    *total_ += amount_;
  }
  Addend(const Addend&) = delete;
  Addend& operator=(const Addend&) = delete;
  ~Addend() { *total_ -= amount_; }

 private:
  std::size_t* total_;
  std::size_t amount_;
};

class CountedBody final : public http::Body::Source {
 public:
  CountedBody(http::Body body, std::shared_ptr<const bool> count)
      : body_(std::move(body)), count_(std::move(count)) {}

  Task<Result<std::string_view>> read() override { return body_.read(); }

 private:
  http::Body body_;
  std::shared_ptr<const bool> count_;
};

}  // namespace

Result<std::shared_ptr<Upstream>> Upstream::make(ClusterHandle cluster) {
  KEELSON_TRY(auto forwarder, Forwarder::make(cluster.config, cluster.servers));
  KEELSON_TRY(auto transport, connect_to_active(cluster.config, cluster.servers));
  Client client(std::move(transport), {.name = "keelson-proxy"});
  return std::make_shared<Upstream>(std::move(cluster), std::move(client), std::move(forwarder));
}

Upstream::Upstream(ClusterHandle cluster, Client client, std::unique_ptr<Forwarder> forwarder)
    : cluster_(std::move(cluster)),
      client_(std::move(client)),
      forwarder_(std::move(forwarder)),
      cached_(answers_from("cache")),
      forwarded_(answers_from("upstream")) {}

Upstream::~Upstream() { close(); }

std::shared_ptr<Cacher> Upstream::cacher_for(const Attributes& asked) {
  if (auto latest = cluster_.resources.latest(); latest != resources_) {
    resources_ = std::move(latest);
    std::vector<std::shared_ptr<Cacher>> cachers;
    for (const auto& handle : resources_->handles) {
      const auto old = std::ranges::find(cachers_, handle, &Cacher::handle);
      cachers.push_back(old != cachers_.end() ? *old
                                              : std::make_shared<Cacher>(handle, serializations_));
      if (is_closed_) cachers.back()->close();
    }
    cachers_ = std::move(cachers);
  }
  const auto found = std::ranges::find_if(cachers_, [&](const auto& cacher) {
    const Resource& resource = cacher->layout().resource();
    return resource.plural == asked.resource && resource.group == asked.group &&
           resource.version == asked.version;
  });
  return found != cachers_.end() ? *found : nullptr;
}

Task<http::Response> Upstream::answer(const Call* call, std::optional<UserInfo> impersonated) {
  Forwarding forwarding;
  if (std::optional<http::Response> reply = co_await try_cache(call, &forwarding)) {
    cached_.add();
    call->annotate("keelson.dev/source", "cache");
    co_return *std::move(reply);
  }
  forwarded_.add();
  std::shared_ptr<const bool> count = forwarding.is_past_history ? old_watches_ : nullptr;
  const Addend in_flight(&forwarded_cost_, forwarding.cost);
  http::Response reply =
      co_await (impersonated ? forwarder_->forward_as(call, *std::move(impersonated))
                             : forwarder_->forward(call));
  if (forwarding.listed && reply.status == 200) forwarding.listed->note_given(0);
  if (count && reply.status == 200) {
    reply.body = http::Body(std::make_unique<CountedBody>(std::move(reply.body), std::move(count)));
  }
  co_return reply;
}

Task<std::optional<http::Response>> Upstream::try_cache(const Call* call, Forwarding* forwarding) {
  // Anonymous requests are always forwarded, since a SubjectAccessReview cannot tell whether the
  // cluster accepts them at all.
  if (call->credential == Call::Credential::none) co_return std::nullopt;
  const std::shared_ptr<Cacher> cacher = cacher_for(call->attributes);
  if (!cacher) co_return std::nullopt;
  Result<ReadRequest> read =
      ReadRequest::parse(*call, cacher->layout().resource(), cacher->layout().protobuf_part());
  if (!read) co_return std::nullopt;
  {
    const std::shared_ptr<const StoreSnapshot> known = cacher->snapshot();
    if (known->state == StoreSnapshot::State::loading && read->verb != ReadRequest::Verb::get) {
      co_return status_reply(429, "TooManyRequests", "storage is (re)initializing",
                             Value::map({{"retryAfterSeconds", 1}}));
    }
    if (known->state != StoreSnapshot::State::ready) co_return std::nullopt;
    forwarding->is_past_history = resumes_before_history(*read, *known);
    if (read->verb == ReadRequest::Verb::list) forwarding->listed = cacher;
    if (const std::optional<ListCosts> costs = cheaper_forwarded(*read, *known);
        costs && forwarded_cost_ < kProofsInFlight * costs->proof) {
      forwarding->cost = costs->forwarded;
      co_return std::nullopt;
    }
  }
  if (forwarding->is_past_history && old_watches_.use_count() <= kMaxOldWatches)
    co_return std::nullopt;
  const bool may_be_old = !read->version.empty();
  std::optional<http::Response> reply =
      co_await read_from_cache(cacher, *std::move(read), call->take_turn);
  if (reply && may_be_old && cacher->snapshot()->is_disconnected) {
    add_warning(*reply, "the API server cannot be reached, so this answer may be out of date");
  }
  co_return std::move(reply);
}

void Upstream::close() {
  is_closed_ = true;
  for (const auto& cacher : cachers_) cacher->close();
  forwarder_->end_watches();
}

}  // namespace keelson::proxy
