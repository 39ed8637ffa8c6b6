// Prints each change to a resource, as in `watch configmaps`. It needs no manager.

#include <keelson/async/loop.h>
#include <keelson/cache/cache.h>

#include <cstdio>

namespace k = keelson;

namespace {

void print(std::span<const k::Change> changes) {
  for (const k::Change& change : changes) {
    const std::string_view verb = change.before ? "changed" : "added";
    fmt::print("{} {}\n", change.after ? verb : "deleted", change.latest().key().text());
  }
  std::fflush(stdout);
}

k::Task<k::Result<>> follow(std::string name) {
  KEELSON_CO_TRY(const k::ClusterConfig config, k::ClusterConfig::load_as_kubectl());
  KEELSON_CO_TRY(const k::Client client, k::Client::make(config));
  KEELSON_CO_TRY(const k::Resource resource, co_await client.find_resource(name));
  k::Termination termination;
  const k::Cache cache(client, {.query = {.resource = resource, .metadata_only = true}}, print);
  co_await termination.requested();
  co_return {};
}

}  // namespace

int main(int argc, char** argv) {
  k::Loop loop;
  const k::Result<> done = argc == 2 ? loop.run(follow(argv[1])) : k::fail("name one resource");
  if (!done) fmt::print(stderr, "watch: {}\n", done.error().message());
  return done ? 0 : 1;
}
