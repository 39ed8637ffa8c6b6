// Keeps each Site's host in a directory outside the cluster. It shows a reconciler that calls out,
// a finalizer, an index, a delayed requeue and flags.

#include <keelson/async/scope.h>
#include <keelson/http/client.h>
#include <keelson/http/url.h>
#include <keelson/manager/program.h>

#include "examples/operator/site.h"

namespace {

using std::chrono_literals::operator""s;
using std::chrono_literals::operator""min;

constexpr std::string_view kFinalizer = "example.com/announced";

struct Directory {
  std::string url;
  k::Duration refresh = 10min;
};

std::vector<std::string> host_of(const k::Object& site) {
  return {std::string(site["spec"]["host"].as_string())};
}

k::Task<k::Result<>> send(std::string url, std::string method, k::Object site) {
  KEELSON_CO_TRY(const auto client, k::http::Client::make({.url = url}));
  const k::http::Request request{.method = method,
                                 .target = "/sites/" + k::http::escape(site.key().text()),
                                 .body = host_of(site).front()};
  KEELSON_CO_TRY(const auto reply, co_await k::with_timeout(30s, client->send(request)));
  if (reply.status < 300 || (method == "DELETE" && reply.status == 404)) co_return {};
  co_return k::fail("the directory answered {}", reply.status);
}

k::Task<k::Result<k::Plan>> announce(k::Key key, k::View view, k::Client /*client*/,
                                     Directory directory) {
  const auto site = view.get(kSites, key);
  if (!site) co_return k::Plan();
  if (site->is_deleting()) {
    KEELSON_CO_CHECK(co_await send(directory.url, "DELETE", *site));
    co_return k::Plan().remove_finalizer(*site, kFinalizer);
  }
  // The finalizer is in place before there is anything to clean up.
  if (k::Plan plan = k::Plan().add_finalizer(*site, kFinalizer); !plan.empty()) co_return plan;
  if (view.find(kSites, "host", host_of(*site).front()).size() > 1) {
    co_return k::Plan().set_condition("Announced", false, "HostShared");
  }
  KEELSON_CO_CHECK(co_await send(directory.url, "PUT", *site));
  co_return k::Plan().set_condition("Announced", true, "Sent").requeue_after(directory.refresh);
}

k::Task<k::Result<>> set_up(k::Manager* manager, Directory directory) {
  if (directory.url.empty()) co_return k::fail("--directory is required");
  if (manager->options().dry_run)
    co_return k::fail("--dry-run cannot hold back calls to the directory");
  manager->runtime().add({.name = "announcer",
                          .resource = kSites,
                          .reconcile = k::AsyncReconciler(announce, directory)});
  co_return {};
}

}  // namespace

int main(int argc, char** argv) {
  Directory directory;
  return k::run_program(
      {.name = "site-announcer",
       .caches = {{.query = {kSites}, .indexes = {{.name = "host", .terms = host_of}}}},
       .flags = {{"directory", &directory.url, "The directory's URL"},
                 {"refresh", &directory.refresh, "How often to announce a Site again"}},
       .set_up = [&](k::Manager* manager) { return set_up(manager, directory); }},
      argc, argv);
}
