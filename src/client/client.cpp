#include "keelson/client/client.h"

#include <algorithm>
#include <array>
#include <limits>

#include "keelson/api/protobuf.h"
#include "keelson/async/loop.h"
#include "keelson/client/streams.h"
#include "keelson/value/json.h"

#include "src/client/discovery.h"
#include "src/client/encodings.h"
#include "src/client/rate_limiter.h"
#include "src/client/readiness.h"
#include "src/client/requests.h"
#include "src/client/sender.h"
#include "src/client/service_account_transport.h"
#include "src/client/signed_transport.h"
#include "src/client/status.h"
#include "src/client/unreadable.h"

namespace keelson {
namespace {

using detail::kJsonType;

std::string_view content_type_of(PatchType type) {
  if (type == PatchType::merge) return "application/merge-patch+json";
  if (type == PatchType::json) return "application/json-patch+json";
  return "application/strategic-merge-patch+json";
}

// The server reads an applied object as YAML, which refuses or folds a few characters that JSON
// leaves as they are.
std::string escaped_for_yaml(std::string_view json) {
  constexpr auto kWide = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"\xE2\x80\xA8", "\\u2028"},
      {"\xE2\x80\xA9", "\\u2029"},
      {"\xEF\xBF\xBE", "\\ufffe"},
      {"\xEF\xBF\xBF", "\\uffff"},
  });
  const auto byte_at = [&](std::size_t at) { return static_cast<unsigned char>(json[at]); };
  std::string out;
  out.reserve(json.size());
  for (std::size_t at = 0; at < json.size(); ++at) {
    if (byte_at(at) < 0x7F) {
      out += json[at];
    } else if (byte_at(at) == 0x7F) {
      out += "\\u007f";
    } else if (byte_at(at) == 0xC2 && at + 1 < json.size() && byte_at(at + 1) < 0xA0) {
      out += fmt::format("\\u{:04x}", byte_at(++at));
    } else if (const auto* wide = std::ranges::find(kWide, json.substr(at, 3),
                                                    &decltype(kWide)::value_type::first);
               wide != kWide.end()) {
      out += wide->second;
      at += 2;
    } else {
      out += json[at];
    }
  }
  return out;
}

struct WriteRequest {
  std::string_view method;
  Result<std::string> path;
  detail::EncodedBody body;
  bool force = false;

  Result<http::Request> by(std::string_view manager) && {
    KEELSON_TRY(std::string target, std::move(path));
    if (detail::has_unreadable_mark(body.bytes)) {
      return Error("it holds a part of an object that could not be read", "Unsent");
    }
    detail::add_parameter(target, "fieldManager", manager);
    if (force) detail::add_parameter(target, "force", "true");
    return http::Request{.method = std::string(method),
                         .target = std::move(target),
                         .headers = {{"content-type", std::string(body.content_type)}},
                         .body = std::move(body.bytes)};
  }
};

Result<http::Request> get_request(const Resource& resource, const Key& key) {
  KEELSON_TRY(std::string path, detail::object_path(resource, key));
  return http::Request{.target = std::move(path)};
}

Result<std::string> matching_objects_path(const Query& query) {
  // A list ignores such a namespace, but here that would delete more than was meant.
  if (!query.resource.namespaced && !query.ns.empty()) {
    return Error(query.resource.qualified_name() + " are not in a namespace", "Unsent");
  }
  KEELSON_TRY(std::string target, detail::collection_path(query.resource, query.ns));
  detail::add_selectors(target, query);
  return target;
}

Result<http::Request> delete_request(Result<std::string> target, const DeleteOptions& options) {
  KEELSON_TRY(std::string path, std::move(target));
  Value body = Value::map({{"apiVersion", "v1"}, {"kind", "DeleteOptions"}});
  if (!options.uid.empty()) body = body.with({"preconditions", "uid"}, options.uid);
  if (!options.resource_version.empty()) {
    body = body.with({"preconditions", "resourceVersion"}, options.resource_version);
  }
  if (!options.propagation.empty()) body = body.with("propagationPolicy", options.propagation);
  if (options.grace_period) {
    if (*options.grace_period < 0s) return Error("the grace period is negative", "Unsent");
    const std::int64_t seconds =
        std::chrono::ceil<std::chrono::seconds>(*options.grace_period).count();
    body = body.with("gracePeriodSeconds", seconds);
  }
  return http::Request{.method = "DELETE",
                       .target = std::move(path),
                       .headers = {{"content-type", std::string(kJsonType)}},
                       .body = to_json(body)};
}

Task<Result<Value>> as_value(Task<Result<std::string>> answer) {
  KEELSON_CO_TRY(const std::string body, co_await answer);
  co_return detail::parse_answer(body);
}

Task<Result<>> as_nothing(Task<Result<std::string>> answer) {
  KEELSON_CO_CHECK(co_await answer);
  co_return Result<>();
}

}  // namespace

// The coroutines take their client by value, so that a task outlives the copy that made it.
struct Client::State {
  State(std::shared_ptr<http::Transport> transport, ClientOptions options,
        std::shared_ptr<detail::Discovery> known)
      : turns(std::max<std::size_t>(options.max_in_flight, 1)),
        rate(std::make_shared<detail::RateLimiter>(options)),
        sender(std::move(transport), std::move(options)),
        discovery(std::move(known)) {}

  static State& of(const Client& client) {
    client.state_->owner.check();
    return *client.state_;
  }

  // Other subresources have kinds of their own.
  static bool uses_protobuf(const Client& client, const Resource& resource,
                            std::string_view subresource = {}) {
    return (subresource.empty() || subresource == "status") &&
           of(client).encodings->uses_protobuf(client.options(), resource);
  }

  // The body of a successful answer.
  static Task<Result<std::string>> fetch(Client client, Result<http::Request> wanted,
                                         bool accepts_protobuf = false) {
    KEELSON_CO_TRY(http::Request request, std::move(wanted));
    if (accepts_protobuf)
      request.headers.set("accept", fmt::format("{},{}", protobuf::kContentType, kJsonType));
    if (!request.headers.contains("accept")) request.headers.set("accept", kJsonType);
    const detail::Wording wording = detail::wording_for(request);
    const Semaphore::Permit turn = co_await of(client).turns.acquire();
    if (const Duration wait = of(client).rate->reserve(request.method); wait > 0s)
      co_await sleep_for(wait);
    KEELSON_CO_TRY(http::Response response, co_await of(client).sender.send(
                                                std::move(request), detail::Sender::Answer::whole));
    KEELSON_CO_TRY(std::string body,
                   co_await response.body.read_all(std::numeric_limits<std::size_t>::max()));
    if (response.status / 100 != 2) co_return detail::refusal(response.status, body, wording);
    co_return std::move(body);
  }

  static Task<Result<Object>> fetch_object(
      Client client, Resource resource, Result<http::Request> wanted, bool accepts_protobuf,
      WriteOptions::Answer needed = WriteOptions::Answer::whole) {
    KEELSON_CO_TRY(const std::string body,
                   co_await fetch(client, std::move(wanted), accepts_protobuf));
    KEELSON_CO_TRY(Object object, detail::decode_answer(body, needed));
    if (lacks_unknown_fields(object)) of(client).encodings->use_json_for(resource);
    co_return std::move(object);
  }

  static Task<Result<Object>> get(Client client, Resource resource, Key key) {
    Result<Object> object = co_await fetch_object(client, resource, get_request(resource, key),
                                                  uses_protobuf(client, resource));
    if (!object || !lacks_unknown_fields(*object)) co_return std::move(object);
    co_return co_await fetch_object(client, resource, get_request(resource, key), false);
  }

  static Task<Result<Object>> write(const Client& client, Resource resource,
                                    const WriteOptions& options, WriteRequest request) {
    // An object that went as JSON has a field that protobuf would not bring back.
    const bool accepts_protobuf = request.body.content_type != kJsonType &&
                                  uses_protobuf(client, resource, options.subresource);
    const ClientOptions& own = client.options();
    const std::string& manager = own.field_manager.empty() ? own.name : own.field_manager;
    return fetch_object(client, std::move(resource), std::move(request).by(manager),
                        accepts_protobuf, options.answer);
  }

  static Task<Result<http::Response>> stream(Client client, http::Request request) {
    co_return co_await of(client).sender.send(std::move(request), detail::Sender::Answer::streamed);
  }

  static Task<Result<std::vector<Object>>> list(Client client, Query query) {
    const Semaphore::Permit turn = co_await of(client).turns.acquire();
    std::vector<Object> objects;
    const bool is_protobuf = uses_protobuf(client, query.resource);
    Listing listing{.query = std::move(query),
                    .decoding = {.managed_fields = true, .protobuf = is_protobuf},
                    .begin = [&] { objects.clear(); },
                    .item = [&](Object object) { objects.push_back(std::move(object)); },
                    .idle_timeout = client.options().timeout};
    Result<std::string> version = co_await list_in_pages(client, listing);
    if (!version && version.error().reason() == kUnknownField) {
      of(client).encodings->use_json_for(listing.query.resource);
      listing.decoding.protobuf = false;
      version = co_await list_in_pages(client, std::move(listing));
    }
    KEELSON_CO_CHECK(std::move(version));
    co_return std::move(objects);
  }

  static Task<bool> wait_for_server(Client client) {
    co_return co_await of(client).readiness->wait(&of(client).sender);
  }

  OwnerThread owner;
  Semaphore turns;
  std::shared_ptr<detail::RateLimiter> rate;
  detail::Sender sender;
  std::shared_ptr<detail::Discovery> discovery;
  std::shared_ptr<detail::ReadinessProbe> readiness = std::make_shared<detail::ReadinessProbe>();
  std::shared_ptr<detail::Encodings> encodings = std::make_shared<detail::Encodings>();
};

Result<Client> Client::make(ClusterConfig config, ClientOptions options) {
  KEELSON_TRY(auto transport, detail::SignedTransport::make(std::move(config)));
  return Client(std::move(transport), std::move(options));
}

Client::Client(std::shared_ptr<http::Transport> transport, ClientOptions options) {
  ClientOptions own = options;
  own.service_account = {};
  state_ = std::make_shared<State>(std::move(transport), std::move(own),
                                   std::make_shared<detail::Discovery>());
  if (!options.service_account.text().empty()) *this = with(std::move(options));
}

Client Client::with(ClientOptions options) const {
  const State& state = State::of(*this);
  std::shared_ptr<http::Transport> transport = state.sender.transport();
  const Key& own_account = state.sender.options().service_account;
  if (options.service_account.text().empty()) {
    options.service_account = own_account;
  } else if (options.service_account != own_account) {
    transport = std::make_shared<detail::ServiceAccountTransport>(*this, std::move(transport),
                                                                  options.service_account);
  }
  const ClientOptions& own = state.sender.options();
  if (options.metrics_host.empty()) options.metrics_host = own.metrics_host;
  options.protobuf |= own.protobuf;
  const bool shares_rate =
      options.name == own.name && options.qps == own.qps && options.burst == own.burst;
  Client other = *this;
  other.state_ = std::make_shared<State>(std::move(transport), std::move(options), state.discovery);
  other.state_->readiness = state.readiness;
  if (shares_rate) other.state_->rate = state.rate;
  other.state_->encodings = state.encodings;
  return other;
}

const ClientOptions& Client::options() const { return State::of(*this).sender.options(); }

Task<Result<Object>> Client::get(Resource resource, Key key) const {
  return State::get(*this, std::move(resource), std::move(key));
}

Task<Result<std::vector<Object>>> Client::list(Query query) const {
  return State::list(*this, std::move(query));
}

Task<Result<Object>> Client::create(Resource resource, Object object, WriteOptions options) const {
  WriteRequest request{
      .method = "POST",
      .path = options.subresource.empty()
                  ? detail::collection_path(resource, object.ns())
                  : detail::object_path(resource, object.key(), options.subresource),
      .body = detail::encode_object(object,
                                    State::uses_protobuf(*this, resource, options.subresource))};
  return State::write(*this, std::move(resource), options, std::move(request));
}

Task<Result<Object>> Client::update(Resource resource, Object object, WriteOptions options) const {
  WriteRequest request{.method = "PUT",
                       .path = detail::object_path(resource, object.key(), options.subresource),
                       .body = detail::encode_object(
                           object, State::uses_protobuf(*this, resource, options.subresource))};
  return State::write(*this, std::move(resource), options, std::move(request));
}

Task<Result<Object>> Client::patch(Resource resource, Key key, PatchType type, Value patch,
                                   WriteOptions options) const {
  WriteRequest request{.method = "PATCH",
                       .path = detail::object_path(resource, key, options.subresource),
                       .body = {content_type_of(type), to_json(patch)}};
  return State::write(*this, std::move(resource), options, std::move(request));
}

Task<Result<Object>> Client::apply(Resource resource, Object object, WriteOptions options) const {
  const Value wanted = object.value().without({"metadata", "managedFields"});
  WriteRequest request{.method = "PATCH",
                       .path = detail::object_path(resource, object.key(), options.subresource),
                       .body = {"application/apply-patch+yaml", escaped_for_yaml(to_json(wanted))},
                       .force = true};
  return State::write(*this, std::move(resource), options, std::move(request));
}

Task<Result<>> Client::remove(Resource resource, Key key, DeleteOptions options) const {
  return as_nothing(State::fetch(*this, delete_request(detail::object_path(resource, key), options),
                                 State::uses_protobuf(*this, resource)));
}

Task<Result<>> Client::remove_all(Query query, DeleteOptions options) const {
  return as_nothing(State::fetch(*this, delete_request(matching_objects_path(query), options)));
}

Task<Result<Resource>> Client::find_kind(std::string api_version, std::string kind) const {
  return State::of(*this).discovery->find_kind(*this, std::move(api_version), std::move(kind));
}

Task<Result<Resource>> Client::find_resource(std::string name) const {
  return State::of(*this).discovery->find_resource(*this, std::move(name));
}

Task<bool> Client::wait_for_server() const { return State::wait_for_server(*this); }

Task<Result<Value>> Client::call(http::Request request) const {
  if (!request.body.empty() && !request.headers.contains("content-type")) {
    request.headers.set("content-type", kJsonType);
  }
  return as_value(State::fetch(*this, std::move(request)));
}

Task<Result<http::Response>> Client::send(http::Request request) const {
  return State::stream(*this, std::move(request));
}

}  // namespace keelson
