#include "apps/proxy/command.h"

#include <malloc.h>

#include <algorithm>
#include <memory>

#include "keelson/base/file.h"
#include "keelson/base/log.h"
#include "keelson/manager/manager.h"
#include "keelson/server/certificates.h"

#include "apps/proxy/fleet/kubeconfig_command.h"
#include "apps/proxy/fleet/members/karmada.h"
#include "apps/proxy/flow_control/follow.h"
#include "apps/proxy/serve/forwarder.h"
#include "apps/proxy/server.h"

namespace keelson::proxy {
namespace {

constexpr Duration kRereadCertificatesAfter = 5s;
constexpr Duration kBetweenMemoryReturns = 5s;
constexpr std::int64_t kMaxLoops = 256;

struct Options {
  std::vector<Flag> flags() {
    std::vector<Flag> all = {
        {"listen", &listen, "The address to serve the Kubernetes API on"},
        {.name = "server",
         .target = &servers,
         .help = "The cluster's API servers, in place of the kubeconfig's; one is used at a time",
         .split_at_commas = true},
        {"tls-cert-file", &certificate_file,
         "The serving certificate; it is read again as it changes"},
        {"tls-private-key-file", &key_file, "Its key"},
        {"client-ca-file", &client_authorities_file,
         "Accept the client certificates that these authorities signed"},
        {.name = "cache",
         .target = &resources,
         .help = "The resources to serve from the cache, as kubectl names them",
         .split_at_commas = true},
        {"serving-threads", &loops, "How many threads serve callers; 0 for one a core"},
        {"shutdown-delay-duration", &shutdown_delay,
         "How long to serve on after SIGTERM, while /readyz fails"},
        {"enable-priority-and-fairness", &priority_and_fairness,
         "Share the limits in flight out by the cluster's FlowSchemas and priority levels"},
    };
    for (const auto& more : {fleet.flags(), manager.process_flags(), chain.flags(),
                             authorization.flags(), audit.flags()}) {
      all.insert(all.end(), more.begin(), more.end());
    }
    return all;
  }

  ManagerOptions manager{.name = "keelson-proxy"};
  ChainOptions chain;
  authorization::Options authorization;
  bool priority_and_fairness = true;
  audit::Options audit;
  fleet::FleetOptions fleet;
  std::string listen = ":6443";
  std::vector<std::string> servers;
  std::string certificate_file;
  std::string key_file;
  std::string client_authorities_file;
  std::vector<std::string> resources;
  std::int64_t loops = 0;
  Duration shutdown_delay{};
};

// This and the next leave `tls` as it was if they fail.
Result<> read_key_pair(const Options& options, http::ServerTls& tls) {
  KEELSON_TRY(ServingCertificate own,
              read_certificate({options.certificate_file, options.key_file}));
  tls.certificate = std::move(own.certificate);
  tls.key = std::move(own.key);
  return {};
}

Result<> read_authorities(const Options& options, http::ServerTls& tls) {
  http::ServerTls next{.certificate = tls.certificate, .key = tls.key};
  if (!options.client_authorities_file.empty()) {
    KEELSON_TRY(next.client_authorities, read_file(options.client_authorities_file));
    if (!next.client_authorities.contains("-----BEGIN ")) {
      return fail("{} is not in PEM format", options.client_authorities_file);
    }
  }
  KEELSON_CHECK(options.chain.front_proxy.add_authorities(next));
  tls = std::move(next);
  return {};
}

// What runs on the main loop. The server is declared last so that it is destroyed first, since it
// writes to the audit backends.
struct Running {
  std::unique_ptr<ServerMonitor> monitor;
  std::unique_ptr<audit::Backends> audit;
  std::unique_ptr<ClusterCache> home;
  std::unique_ptr<fleet::MemberManager> members;
  Scope following_members;
  Scope following_flow_control;
  std::unique_ptr<Server> server;
};

// Returns the client that the main loop uses in place of the manager's, which knows only one
// server.
Result<Client> start_home(const Manager& manager, const Options& options, Running& running) {
  Client client = manager.client();
  std::optional<ApiServers> servers;
  if (options.servers.size() > 1) {
    KEELSON_TRY(auto transports, connect_to_each(manager.config(), options.servers));
    running.monitor = std::make_unique<ServerMonitor>(options.servers, transports);
    servers = running.monitor->servers();
    // A check shares its connection with the watches, so that it fails when they are cut off.
    client = Client(make_failover_transport(*servers, std::move(transports)), client.options());
  }
  running.home = std::make_unique<ClusterCache>(manager.config(), client, Encoding::protobuf,
                                                std::move(servers));
  running.home->set_resources(options.resources);
  return client;
}

Result<> start_members(const Manager& manager, const Client& client, const Options& options,
                       Running& running) {
  fleet::FleetOptions fleet = options.fleet;
  if (fleet.resources.empty()) fleet.resources = options.resources;
  KEELSON_TRY(const std::vector<fleet::MemberSpec> named, fleet.member_specs());
  running.members = std::make_unique<fleet::MemberManager>(manager.config().connection);
  if (fleet.from_karmada) {
    running.following_members.spawn(fleet::follow_karmada(client, named, running.members.get()));
  } else {
    running.members->set(named);
  }
  return {};
}

Result<> start_access(Manager& manager, const Client& client, const Options& options,
                      Running& running, ServerOptions& serving) {
  KEELSON_TRY(serving.authorizer, authorization::Authorizer::make(options.authorization));
  manager.spawn(serving.authorizer.run(client));
  if (options.priority_and_fairness) {
    running.following_flow_control.spawn(
        flow_control::follow_configuration(client, options.chain, serving.flow_control));
  } else {
    serving.flow_control.publish({.is_known = true});
  }
  manager.add_readiness("authorization", [local = serving.authorizer] { return local.is_ready(); });
  manager.add_readiness("flow-control",
                        [flows = serving.flow_control] { return flows.latest()->is_known; });
  return {};
}

// This task owns `running`, so the proxy keeps running until the manager cancels the task.
Task<Result<>> follow_certificates(const Options* options, std::unique_ptr<Running> running,
                                   http::ServerTls current) {
  std::string last_cause;
  std::shared_ptr<const FrontProxyOptions::Loaded> front_proxy;
  while (true) {
    // A front proxy's authorities must change together with its allowed names.
    front_proxy = co_await options->chain.front_proxy.loaded.next(front_proxy,
                                                                  now() + kRereadCertificatesAfter);
    // A broken key pair must not keep an authority trusted that has been removed.
    http::ServerTls tls = current;
    Result<> outcome = read_key_pair(*options, tls);
    if (Result<> trusted = read_authorities(*options, tls); !trusted) outcome = std::move(trusted);
    const std::string cause = outcome ? std::string() : outcome.error().message();
    if (std::exchange(last_cause, cause) != cause && !outcome) {
      log::warning("keeping the last certificate", {{"cause", cause}});
    }
    if (tls == current || !running->server) continue;
    current = std::move(tls);
    running->server->replace_tls(current);
    log::info("serving a new certificate");
  }
}

// The C library would keep what a storm has freed, and the container's limit counts that.
Task<Result<>> return_free_memory() {
  while (true) {
    co_await sleep_for(kBetweenMemoryReturns);
    malloc_trim(0);
  }
}

Task<> stop(Running* running, Duration delay, Duration timeout) {
  running->server->turn_unready();
  co_await sleep_for(delay);
  // The last quarter of the timeout is kept for flushing audit records, including those of the
  // requests that are cut off here.
  co_await with_deadline(now() + (timeout * 3 / 4), running->server->drain());
  running->server.reset();
  co_await running->audit->flush();
}

Task<Result<>> set_up(Manager* manager, const Options* options, http::ServerTls tls) {
  auto running = std::make_unique<Running>();
  KEELSON_CO_TRY(const Client client, start_home(*manager, *options, *running));
  KEELSON_CO_CHECK(co_await options->chain.front_proxy.load(client));
  KEELSON_CO_CHECK(read_authorities(*options, tls));
  manager->spawn(options->chain.front_proxy.follow(client));
  KEELSON_CO_TRY(running->audit, co_await audit::Backends::start(options->audit));
  KEELSON_CO_CHECK(start_members(*manager, client, *options, *running));
  ServerOptions serving{.server = {.tls = tls},
                        .chain = options->chain,
                        .audit = running->audit->sink(),
                        .home = running->home->handle(),
                        .fleet = options->fleet,
                        .members = running->members->member_list()};
  KEELSON_CO_CHECK(start_access(*manager, client, *options, *running, serving));
  KEELSON_CO_TRY(serving.listener, http::Listener::bind(options->listen));
  const std::string port = std::to_string(serving.listener.port());
  const std::size_t loops =
      options->loops > 0 ? static_cast<std::size_t>(options->loops) : available_cores();
  KEELSON_CO_TRY(running->server, co_await Server::start(std::move(serving), loops));
  log::info("serving", {{"port", port}, {"threads", std::to_string(loops)}});

  manager->add_readiness("caches", [resources = running->home->handle().resources] {
    return resources.latest()->is_ready();
  });
  manager->add_readiness("members", [member_list = running->members->member_list()] {
    return member_list.latest()->is_ready();
  });
  manager->spawn(return_free_memory());
  manager->on_stop(stop(running.get(), options->shutdown_delay, options->manager.shutdown_timeout));
  manager->spawn(follow_certificates(options, std::move(running), std::move(tls)));
  co_return Result<>();
}

Result<int> run(const Options& options) {
  if (options.certificate_file.empty() || options.key_file.empty()) {
    return fail("--tls-cert-file and --tls-private-key-file are required");
  }
  if (options.loops < 0 || options.loops > kMaxLoops) {
    return fail("--serving-threads {} is not between 0 and {}", options.loops, kMaxLoops);
  }
  if (options.shutdown_delay < 0s || options.shutdown_delay > 1h) {
    return fail("--shutdown-delay-duration must be between 0 and 1h");
  }
  KEELSON_CHECK(authorization::Authorizer::make(options.authorization));
  if (std::ranges::count(options.resources, "") > 0) return fail("--cache has an empty name");
  http::ServerTls tls;
  KEELSON_CHECK(read_key_pair(options, tls));
  for (const std::string& url : options.servers) {
    if (const Result<> valid = check_server_url(url); !valid)
      return valid.error().within("--server");
  }
  // malloc_trim() leaves the end of a thread's heap, of which up to 64 MiB is kept by default.
  mallopt(M_TRIM_THRESHOLD, 2 << 20);  // NOLINT(concurrency-mt-unsafe): no thread has started.
  mallopt(M_MMAP_THRESHOLD, 1 << 20);  // NOLINT(concurrency-mt-unsafe)
  ManagerOptions process = options.manager;
  if (!options.servers.empty()) process.server = options.servers.front();
  process.shutdown_timeout += options.shutdown_delay;
  return Manager::run(process, [&](Manager* manager) { return set_up(manager, &options, tls); });
}

}  // namespace

Command command() {
  const auto options = std::make_shared<Options>();
  return {.name = "proxy",
          .summary = "Serve the Kubernetes API from a cache, with audit, in front of a cluster",
          .examples =
              "  keelson proxy --tls-cert-file tls.crt --tls-private-key-file tls.key \\\n"
              "    --cache pods,secrets,configmaps,namespaces \\\n"
              "    --audit-policy-file policy.yaml --audit-log-path audit.log\n",
          .flags = options->flags(),
          .run = [options](const std::vector<std::string>& /*arguments*/) { return run(*options); },
          .subcommands = {
              fleet::kubeconfig_command({options, &options->fleet}, {options, &options->manager})}};
}

}  // namespace keelson::proxy
