#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "keelson/api/object.h"
#include "keelson/api/selector.h"
#include "keelson/async/task.h"
#include "keelson/base/time.h"
#include "keelson/client/config.h"
#include "keelson/http/message.h"

namespace keelson {

// Some of one resource's objects. A plain value.
struct Query {
  Resource resource;
  // Empty for every namespace.
  std::string ns;
  LabelSelector labels;
  FieldSelector fields;
  // The objects come with their own apiVersion and kind, and nothing else but `metadata`.
  bool metadata_only = false;
};

enum class PatchType : std::uint8_t { merge, json, strategic };

struct WriteOptions {
  // Such as "status".
  std::string subresource;
  // How much the caller needs of the object that the server answers with. It may get more. The
  // last two may lack managedFields.
  enum class Answer : std::uint8_t { whole, content, metadata };
  Answer answer = Answer::whole;
};

struct DeleteOptions {
  // The server refuses with 409 unless the object has these. Empty matches any.
  std::string uid;
  std::string resource_version;
  // "Background", "Foreground" or "Orphan". Empty leaves it to the kind.
  std::string propagation;
  // How long a Pod has to stop, rounded up to seconds. Zero deletes it at once, and nothing leaves
  // it to the object.
  std::optional<Duration> grace_period;
};

struct ClientOptions {
  // The field manager, and the start of the User-Agent.
  std::string name = "keelson";
  // Further requests wait their turn. Watches and send() do not count.
  std::size_t max_in_flight = 64;
  // For a whole request with its retries, once it has its turn. A list may take longer while
  // bytes keep coming.
  Duration timeout = 75s;
  // The ServiceAccount to act as. Empty means the client's own credentials. Those are then used
  // only to create the account if it is missing, and to ask for its tokens. A request for which no
  // token can be had fails with the reason "Unsent", and is never sent with other rights.
  Key service_account;
  // Asked just before each attempt to send anything but a GET, and so again after waiting for a
  // turn or out a 429. If it says no, the request fails with the reason "Unsent".
  std::function<bool()> may_write;
  // Requests a second, after a burst. Zero is no limit. Watches, lists and send() do not count.
  double qps = 0;
  std::size_t burst = 10;
  // The field manager, where it is not `name`.
  std::string field_manager;
  // When set, it also keeps client-go's metrics `rest_client_*`, with this as their label "host".
  // Clients that are made from this one inherit it.
  std::string metrics_host;
  // Send and ask for built-in kinds in protobuf, which costs both ends less. A resource that turns
  // out to have a field that keelson does not know is read as JSON from then on. Clients that are
  // made from this one do the same.
  bool protobuf = false;
};

// Whether the answer to a write came in protobuf, with a field that keelson does not know. The
// object then lacks that field, so a Client refuses to write it back. Get it again for that.
bool lacks_unknown_fields(const Object& answer);

// Talks to one API server. One loop; copies share their connections and credentials.
//
// A refusal is an Error with the Status's message, reason ("NotFound", "Conflict") and code. Code 0
// means that no answer came: unless the reason is "Unsent", a write may still have happened.
// A refusal for a namespace that is being deleted has the reason "NamespaceTerminating". Where the
// server's words may quote a Secret or a token, the message keeps only what cannot.
//
// A 429 with Retry-After is tried again. So is a read, but never a write, after a 5xx with
// Retry-After or a lost connection. A task keeps its client alive.
class Client {
 public:
  using OneLoop = void;

  // Reads and checks the credentials' files; it dials when first used.
  static Result<Client> make(ClusterConfig config, ClientOptions options = {});
  // Over something else than a connection, such as a simulated server.
  explicit Client(std::shared_ptr<http::Transport> transport, ClientOptions options = {});

  // Another client to the same server, with a name, a limit of requests and a timeout of its own.
  // It shares the connection and what discovery has found. It acts as whoever this client does,
  // unless `options` names a ServiceAccount; all such clients share a second connection. With
  // this client's name, `qps` and `burst`, the two stay within that rate together.
  Client with(ClientOptions options) const;
  const ClientOptions& options() const;

  Task<Result<Object>> get(Resource resource, Key key) const;
  // Every page, of one version.
  Task<Result<std::vector<Object>>> list(Query query) const;
  Task<Result<Object>> create(Resource resource, Object object, WriteOptions options = {}) const;
  Task<Result<Object>> update(Resource resource, Object object, WriteOptions options = {}) const;
  Task<Result<Object>> patch(Resource resource, Key key, PatchType type, Value patch,
                             WriteOptions options = {}) const;
  // Server-side apply, taking fields from other managers.
  Task<Result<Object>> apply(Resource resource, Object object, WriteOptions options = {}) const;
  Task<Result<>> remove(Resource resource, Key key, DeleteOptions options = {}) const;
  // Deletes every object that matches, in one request (the verb "deletecollection"). The query
  // must name a namespace if the resource is namespaced, and must not if it is not.
  Task<Result<>> remove_all(Query query, DeleteOptions options = {}) const;

  // The resource that serves a kind; "NotFound" when none does now. Answers are remembered.
  Task<Result<Resource>> find_kind(std::string api_version, std::string kind) const;
  // By a name that kubectl takes: "deploy", "Certificate", "certificates.cert-manager.io".
  Task<Result<Resource>> find_resource(std::string name) const;

  // Any request whose answer is JSON, with credentials, retries and the timeout.
  Task<Result<Value>> call(http::Request request) const;
  // The same for an answer to stream. Any status is a Response, and reading it has no deadline.
  // A request's own Authorization or Impersonate-User header is kept in place of the client's.
  Task<Result<http::Response>> send(http::Request request) const;

  // For after a failure: waits until the server's /readyz passes, and tells whether it had failed.
  // If so, try again at once; if not, the failure was the request's own, so back off. All who wait,
  // through any client made from this one, share one probe a second. When the server takes
  // connections but stays unready, they are let go one at a time.
  Task<bool> wait_for_server() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace keelson
