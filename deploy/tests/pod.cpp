#include "deploy/tests/pod.h"

#include <unistd.h>

#include <algorithm>

#include "keelson/base/text.h"
#include "keelson/testing/http.h"

#include "deploy/tests/tools.h"

namespace keelson::deploy {
namespace {

constexpr unsigned kReadable = 0644;

Value named(const Value& list, std::string_view name) {
  const auto found = std::ranges::find_if(
      list.items(), [&](const Value& item) { return item["name"].as_string() == name; });
  return found != list.items().end() ? *found : Value();
}

// chroot's own --userspec would let the program outlive a crashed test.
std::vector<std::string> enter(const std::string& root, std::int64_t user) {
  if (geteuid() != 0) return {"unshare", "--map-root-user", "--root=" + root};
  return {"setpriv",
          fmt::format("--reuid={}", user),
          fmt::format("--regid={}", user),
          "--clear-groups",
          "--pdeathsig=keep",
          "--inh-caps=+sys_chroot",
          "--ambient-caps=+sys_chroot",
          "unshare",
          "--root=" + root};
}

const testing::TemporaryFolder& image() {
  static const testing::TemporaryFolder root = [] {
    testing::TemporaryFolder folder;
    must(output_of({.command = {"deploy/image/root.sh", KEELSON_BINARY, folder.path()}}));
    return folder;
  }();
  return root;
}

}  // namespace

Result<> Pod::check_machine() {
  KEELSON_CHECK(testing::find_program("dpkg-query"));
  std::vector<std::string> command = enter("/", 65532);
  command.emplace_back("true");
  KEELSON_CHECK(output_of({.command = command}));
  return {};
}

Pod::Pod(const std::string& deployment) {
  const Value spec = plane()
                         .get("/apis/apps/v1/namespaces/keelson/deployments/" + deployment)
                         .at({"spec", "template", "spec"});
  container_ = spec["containers"][0];
  must(output_of({.command = {"cp", "--archive", "--link", image().path("."), root_.path()}}));
  mount_account(std::string(spec["serviceAccountName"].as_string()));
  for (const Value& volume : spec["volumes"].items()) mount_volume(volume);
  must(output_of({.command = {"chmod", "-R", "a+rX", root_.path()}}));

  auto command = enter(root_.path(), spec.at({"securityContext", "runAsUser"}).as_integer());
  command.emplace_back("/usr/bin/keelson");
  for (const Value& word : container_["args"].items()) command.emplace_back(word.as_string());
  process_ = must(testing::Process::start(
      {.command = command,
       .environment = {"KUBECONFIG", "HOME=/", "KUBERNETES_SERVICE_HOST=127.0.0.1",
                       fmt::format("KUBERNETES_SERVICE_PORT={}", plane().port())}}));
}

void Pod::mount_account(const std::string& name) const {
  const Value issued =
      create(fmt::format("/api/v1/namespaces/keelson/serviceaccounts/{}/token", name), "spec: {}");
  const std::string folder = "var/run/secrets/kubernetes.io/serviceaccount/";
  root_.write(folder + "token", issued.at({"status", "token"}).as_string(), kReadable);
  root_.write(folder + "ca.crt", plane().authority().certificate(), kReadable);
  root_.write(folder + "namespace", "keelson", kReadable);
}

void Pod::mount_volume(const Value& volume) const {
  const bool is_secret = volume.contains("secret");
  const Value name = is_secret ? volume["secret"]["secretName"] : volume["configMap"]["name"];
  const Value source = plane().get(fmt::format(
      "/api/v1/namespaces/keelson/{}/{}", is_secret ? "secrets" : "configmaps", name.as_string()));
  const Value mount = named(container_["volumeMounts"], volume["name"].as_string());
  for (const Member& file : source["data"].members()) {
    const std::string text(file.value.as_string());
    root_.write(fmt::format(".{}/{}", mount["mountPath"].as_string(), file.name()),
                is_secret ? decode_base64(text).value() : text, kReadable);
  }
}

std::uint16_t Pod::port(std::string_view name) const {
  return static_cast<std::uint16_t>(named(container_["ports"], name)["containerPort"].as_integer());
}

bool Pod::passes(std::string_view probe) const {
  const Value get = container_[probe]["httpGet"];
  const auto reply = testing::http_get(port(get["port"].as_string()), get["path"].as_string());
  return reply && reply->status == 200;
}

std::string Pod::metrics() const {
  return must(testing::http_get(port("status"), "/metrics")).body;
}

}  // namespace keelson::deploy
