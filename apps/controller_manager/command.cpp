#include "apps/controller_manager/command.h"

#include <algorithm>
#include <cstdio>
#include <memory>

#include "keelson/async/coalescing.h"
#include "keelson/async/scope.h"
#include "keelson/base/text.h"

#include "apps/controller_manager/controllers.h"
#include "apps/controller_manager/explain.h"
#include "apps/controller_manager/limits/pod_fields/follower.h"
#include "apps/controller_manager/options.h"
#include "apps/controller_manager/served/follower.h"

namespace keelson::controller_manager {
namespace {

// With --once, a server that does not answer is an error and not something to wait out.
constexpr Duration kFirstDiscoveryTimeout = 30s;

// They are added together, and after discovery, so that each resource's one watch starts with all
// that they need of it.
Task<Result<>> add_controllers(Manager* manager, const Settings* settings) {
  const auto add_all = [manager, settings]() -> Result<> {
    KEELSON_TRY(std::vector<Controller> controllers, make_controllers(*settings));
    return manager->runtime().set_controllers("controller-manager", std::move(controllers));
  };
  manager->spawn(limits::PodFieldsFollower::follow(
      {&manager->runtime(), settings->limits.pod_fields, add_all}));
  if (!follows_discovery(*settings)) co_return add_all();
  KindsFollower follower(&manager->runtime(), settings->kinds, add_all);
  const Result<> added =
      co_await (manager->options().once ? with_timeout(kFirstDiscoveryTimeout, follower.take_next())
                                        : follower.take_next());
  if (!added) co_return added.error().within("cannot start the controllers");
  manager->spawn(KindsFollower::follow(std::move(follower)));
  co_return {};
}

Task<Result<>> set_up(Manager* manager, const Options* options) {
  // A large rollout then takes about a third less CPU, and fewer writes of status.
  coalesce_io(20ms);
  KEELSON_CO_CHECK(serve_secure_port(manager, options->secure_port));
  co_return co_await add_controllers(manager, &options->settings);
}

Result<int> run(const Options& given) {
  KEELSON_TRY(const Options options, given.completed());
  return Manager::run(options.manager, [&](Manager* manager) { return set_up(manager, &options); });
}

struct Question {
  std::string kind;
  std::string name;
  std::string ns;
  std::optional<Explanation> answer;
};

// It lists by name, since the manager's own user may not get most objects.
Task<Result<>> set_up_explaining(Manager* manager, const Settings* settings, Question* question) {
  const Client& client = manager->client();
  KEELSON_CO_TRY(const Resource resource, co_await client.find_resource(question->kind));
  std::string ns = question->ns.empty() ? manager->config().default_namespace : question->ns;
  if (!resource.namespaced) ns.clear();
  const Query query{.resource = resource,
                    .ns = ns,
                    .fields = FieldSelector({{.field = "metadata.name", .value = question->name}}),
                    .metadata_only = true};
  KEELSON_CO_TRY(const std::vector<Object> found, co_await client.list(query));
  const Key key(ns, question->name);
  if (found.empty()) co_return fail("there is no {} {}", resource.kind, quote(key.text()));
  question->answer.emplace(resource, key);
  co_return co_await add_controllers(manager, settings);
}

Result<int> explain(const Options& given, const std::string& ns,
                    const std::vector<std::string>& arguments) {
  const std::vector<std::string_view> parts =
      arguments.size() == 1 ? split(arguments[0], '/') : std::vector<std::string_view>();
  if (parts.size() != 2 || parts[0].empty() || parts[1].empty())
    return fail("name one object as KIND/NAME, such as deployment/web");
  Question question{.kind = std::string(parts[0]), .name = std::string(parts[1]), .ns = ns};

  KEELSON_TRY(Options options, given.completed());
  options.settings.limits.is_dry_run = true;
  const ManagerOptions manager = options.manager.for_inspection(
      [&](const auto&... decision) { question.answer->hear(decision...); });
  Result<int> code = Manager::run(manager, [&](Manager* running) {
    return set_up_explaining(running, &options.settings, &question);
  });
  // After a failure, silence would pass for an answer.
  if (question.answer && (code || !question.answer->empty()))
    std::fputs(question.answer->text().c_str(), stdout);
  return code;
}

}  // namespace

Command command() {
  const auto options = std::make_shared<Options>();
  const auto ns = std::make_shared<std::string>();
  Command explaining{
      .name = "explain",
      .summary = "Say what the controllers would do next for one object, or what they wait for",
      .examples = "  keelson controller-manager explain -n shop deployment/web\n",
      .arguments = "KIND/NAME",
      .flags = {{.name = "namespace",
                 .target = ns.get(),
                 .help = "The object's namespace; else the context's",
                 .short_name = 'n'}},
      .run = [options, ns](const std::vector<std::string>& arguments) {
        return explain(*options, *ns, arguments);
      }};
  return {.name = "controller-manager",
          .summary = "Run Kubernetes' built-in controllers, in place of kube-controller-manager",
          .examples =
              "  keelson controller-manager --kubeconfig=controller-manager.conf --dry-run --once\n"
              "  keelson controller-manager --kubeconfig=controller-manager.conf "
              "--use-service-account-credentials\n"
              "  keelson controller-manager explain -n shop deployment/web\n",
          .flags = options->flags(),
          .run = [options](const std::vector<std::string>& /*arguments*/) { return run(*options); },
          .subcommands = {std::move(explaining)}};
}

}  // namespace keelson::controller_manager
