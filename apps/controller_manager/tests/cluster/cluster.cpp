#include "apps/controller_manager/tests/cluster/cluster.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "keelson/base/text.h"
#include "keelson/cache/watcher.h"

namespace keelson::controller_manager::test {

std::vector<Object> Objects::all(std::string_view kind, std::string_view ns) const {
  std::vector<Object> found;
  const auto objects = kinds_.find(kind);
  if (objects == kinds_.end()) return found;
  for (const auto& [key, object] : objects->second) {
    if (ns.empty() || key.ns() == ns) found.push_back(object);
  }
  return found;
}

std::optional<Object> Objects::find(std::string_view kind, std::string_view ns,
                                    std::string_view name) const {
  const auto objects = kinds_.find(kind);
  if (objects == kinds_.end()) return std::nullopt;
  const auto found = objects->second.find(Key(ns, name));
  return found != objects->second.end() ? std::optional(found->second) : std::nullopt;
}

std::vector<Object> Objects::controlled_by(const Object& owner, std::string_view kind) const {
  std::vector<Object> found = all(kind, owner.ns());
  std::erase_if(found, [&](const Object& object) { return !object.is_controlled_by(owner); });
  return found;
}

std::optional<Object> Objects::controller_of(const Object& object) const {
  for (const Value& reference : object.metadata()["ownerReferences"].items()) {
    auto owner = find(reference["kind"].as_string(), object.ns(), reference["name"].as_string());
    if (owner && object.is_controlled_by(*owner)) return owner;
  }
  return std::nullopt;
}

Change Objects::apply(const Object& object, bool is_gone) {
  Change change{.before = find(object.kind(), object.ns(), object.name())};
  std::map<Key, Object>& objects = kinds_[std::string(object.kind())];
  if (is_gone) {
    change.before = change.before.value_or(object);
    objects.erase(object.key());
  } else {
    change.after = object;
    objects.insert_or_assign(object.key(), object);
  }
  return change;
}

class Cluster::Recorder final : public WatchSink {
 public:
  explicit Recorder(Cluster* cluster) : cluster_(cluster) {}

  void list_began() override {}
  void listed(Object object) override { changed(Event::added, std::move(object)); }
  void list_ended(std::string_view /*version*/) override { ++lists; }
  void changed(Event event, Object object) override {
    cluster_->objects_.apply(object, event == Event::deleted);
    cluster_->observations_.push_back(
        {std::move(object), event == Event::deleted, cluster_->program_});
  }
  void progressed(std::string_view /*version*/) override {}
  void absent() override { ADD_FAILURE() << "a watched resource is not served"; }
  void failed(const Error& /*error*/) override {}
  void connected() override {}

  int lists = 0;

 private:
  Cluster* cluster_;
};

Cluster::Cluster()
    : plane_(required(testing::ControlPlane::start(
          {.api_server_flags = {"--enable-admission-plugins=OwnerReferencesPermissionEnforcement"},
           .users = {{.name = kManagerUser}}}))) {}

Cluster::~Cluster() = default;

void Cluster::watch(const std::vector<Resource>& resources) {
  watches_.cancel();
  recorders_.clear();
  objects_ = {};
  observations_.clear();
  resources_ = resources;
  const Client client = required(Client::make(required(ClusterConfig::load(plane_.kubeconfig()))));
  for (const Resource& resource : resources) {
    recorders_.push_back(std::make_unique<Recorder>(this));
    watches_.spawn(keelson::watch(client, {.resource = resource}, recorders_.back().get()));
  }
}

bool Cluster::has_listed() const {
  return std::ranges::all_of(recorders_, [](const auto& recorder) { return recorder->lists > 0; });
}

bool Cluster::has_missed_changes() const {
  return std::ranges::any_of(recorders_, [](const auto& recorder) { return recorder->lists > 1; });
}

bool Cluster::create(const Object& object) {
  return send("POST", object, "", object.without({"metadata", "uid"}).value());
}

bool Cluster::patch(const Object& object, const Value& merge_patch, std::string_view subresource) {
  return send("PATCH", object,
              fmt::format("/{}{}{}", object.name(), subresource.empty() ? "" : "/", subresource),
              merge_patch);
}

bool Cluster::remove(const Object& object, const Value& options) {
  return send("DELETE", object, fmt::format("/{}", object.name()), options);
}

bool Cluster::post(const Object& object, std::string_view subresource, const Value& body) {
  return send("POST", object, fmt::format("/{}/{}", object.name(), subresource), body);
}

bool Cluster::send(std::string_view method, const Object& object, std::string_view rest,
                   const Value& body) {
  const auto resource = std::ranges::find(resources_, object.kind(), &Resource::kind);
  if (resource == resources_.end()) fatal(fmt::format("no history watches {}", object.kind()));
  const std::string path = fmt::format(
      "/{}/{}{}{}/{}{}", resource->group.empty() ? "api" : "apis", resource->api_version(),
      resource->namespaced ? "/namespaces/" : "", object.ns(), resource->plural, rest);
  const testing::ApiReply reply = plane_.request(method, path, body);
  EXPECT_TRUE(reply.status != 400 && reply.status != 415 && reply.status != 422) << reply.body;
  return reply.ok();
}

std::vector<std::string> Cluster::command_for(Program program,
                                              const std::vector<std::string>& controllers,
                                              const std::vector<std::string>& flags) {
  std::vector<std::string> command = {KEELSON_BINARY, "controller-manager"};
  if (program == Program::original) {
    command = {required(testing::find_program("kube-controller-manager"))};
  }
  command.insert(
      command.end(),
      {"--kubeconfig=" + plane_.kubeconfig(kManagerUser), "--use-service-account-credentials",
       "--leader-elect=false", "--secure-port=0", "--kube-api-qps=1000", "--kube-api-burst=2000",
       "--root-ca-file=" + plane_.authority_file(), "--controllers=" + join(controllers, ",")});
  command.insert(command.end(), flags.begin(), flags.end());
  return command;
}

void Cluster::start(Program program, const std::vector<std::string>& controllers,
                    const std::vector<std::string>& flags) {
  stop();
  program_ = program;
  manager_ =
      required(testing::Process::start({.command = command_for(program, controllers, flags)}));
}

std::string Cluster::dry_run(const std::vector<std::string>& controllers,
                             const std::vector<std::string>& flags) {
  std::vector<std::string> command = command_for(Program::keelson, controllers, flags);
  command.insert(command.end(), {"--dry-run", "--once"});
  const testing::Outcome outcome = required(testing::run({.command = command}, 3min));
  EXPECT_EQ(outcome.exit_code, 0) << outcome.errors;
  return outcome.output;
}

}  // namespace keelson::controller_manager::test
