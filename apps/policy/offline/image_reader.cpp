#include "apps/policy/offline/image_reader.h"

#include "keelson/async/loop.h"
#include "keelson/base/result.h"

#include "apps/policy/engine/cluster.h"
#include "apps/policy/registry/images.h"

namespace keelson::policy {
namespace {

constexpr std::size_t kImagesAtOnce = 16;

Task<> ask_in_turn(const registry::Images* images, std::shared_ptr<const ImageQuery> query,
                   Semaphore* turns, Result<Value>* answer) {
  const Semaphore::Permit turn = co_await turns->acquire();
  *answer = co_await images->ask(std::move(query));
}

}  // namespace

Result<Registries> Registries::start(registry::Options options, bool has_flag, bool explains) {
  struct Running {
    registry::Images images;
    std::unique_ptr<LoopThread> thread;
  };
  KEELSON_CHECK(options.check());
  options.reads_docker_config = has_flag;
  options.checks_every_signature = explains;
  const auto running = std::make_shared<Running>();
  running->thread = running->images.start(std::move(options), std::nullopt);
  return Registries{{running, &running->images}, has_flag};
}

Result<ImageAnswer> ImageReader::read(const ImageQuery& query) {
  if (!registries_.images) return Error("no registry is read here", kNoRegistry);
  if (query.want == ImageQuery::Want::metadata && !registries_.gives_metadata) {
    return Error("an image's metadata is read only with --registry", kNoRegistry);
  }
  const std::string name = query.name();
  if (!answers_.contains(name)) {
    if (const auto recent = registries_.images->recall(name)) return ImageAnswer::of(*recent);
    if (!deferred_.contains(name)) deferred_[name] = std::make_shared<const ImageQuery>(query);
    if (defers_) return Error("it has yet to be looked up", kNotLoaded);
    fetch_deferred();
  }
  KEELSON_TRY(const Value answer, answers_.at(name));
  return ImageAnswer::of(answer);
}

bool ImageReader::fetch_deferred() {
  if (deferred_.empty()) return false;
  Loop loop;
  Semaphore turns(kImagesAtOnce);
  Scope scope;
  for (const auto& [name, query] : std::exchange(deferred_, {})) {
    scope.spawn(ask_in_turn(registries_.images.get(), query, &turns, &answers_[name]));
  }
  loop.run(scope.join());
  return true;
}

}  // namespace keelson::policy
