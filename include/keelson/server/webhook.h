#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "keelson/client/client.h"
#include "keelson/server/admission.h"
#include "keelson/server/certificates.h"

namespace keelson {

// One entry of a webhook configuration. A plain value.
struct Webhook {
  // A domain name of at least three parts, such as "sites.example.com". Denials quote it.
  std::string name;
  std::string path = "/";
  bool mutating = false;
  // The webhook is called for `operations` on each of these.
  std::vector<Resource> resources;
  std::vector<std::string> operations = {"CREATE", "UPDATE"};
  // failurePolicy: Ignore. Requests are admitted when the webhook fails or does not answer.
  bool fail_open = false;
  // The webhook is called for the exempt namespaces only, instead of for all the others. Set
  // `fail_open` too.
  bool for_exempt_namespaces = false;
  // Whole seconds, from 1 to 30.
  Duration timeout = 10s;
  // Merged over the entry, for any other field: `rules`, `matchConditions`, `objectSelector`...
  Value fields;
  // {labels, annotations} for the configuration that holds the webhook.
  Value configuration_metadata = {};
};

// A plain value.
struct WebhookOptions {
  // The name of the mutating and of the validating configuration. The Secret is "<name>-tls".
  std::string name;
  // The namespace of the Secret and the Service.
  std::string ns;
  std::string listen = ":9443";
  // The API server calls this https URL, or without one the Service, which is `name` by default.
  std::string url;
  std::string service;
  std::uint16_t service_port = 443;
  // When given, these are served in place of the Secret, and read again as they change.
  CertificateFiles files;
  Duration certificate_lifetime = 24h * 365;
  // Requests in these namespaces and in `ns` are never reviewed, so that a webhook that is down
  // cannot block the Pods that would bring it back.
  std::vector<std::string> exempt_namespaces = {"kube-system"};
  // When set, a caller must show a certificate from an authority in this file, which is read again
  // as it changes. With `client_names`, its common name must be one of those too.
  std::string client_ca_file;
  std::vector<std::string> client_names;
};

// Serves admission reviews over TLS, and keeps its certificate and its registration. Any number
// of replicas may run. One loop.
class WebhookServer {
 public:
  using OneLoop = void;

  // It serves from now until it is dropped. Its webhook configurations then stay in the cluster.
  static Task<Result<std::shared_ptr<WebhookServer>>> start(Client client, WebhookOptions options,
                                                            Reviewer reviewer);
  ~WebhookServer();

  // Makes these the whole of its configurations, which carry the label
  // app.kubernetes.io/managed-by=keelson unless Helm made them. Even after an error it goes on
  // trying, and it restores them within a minute when they are changed. A replica that never calls
  // this writes none.
  Task<Result<>> register_webhooks(std::vector<Webhook> webhooks);
  // Whether the cluster has the webhooks that were last given to register_webhooks().
  bool is_registered() const;
  std::uint16_t port() const;
  // Stops writing to the cluster and accepting connections, and ends when the reviews in flight
  // have.
  Task<> drain();

 private:
  struct State;
  explicit WebhookServer(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace keelson
