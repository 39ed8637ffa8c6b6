#pragma once

#include <string>
#include <vector>

#include "keelson/base/file.h"
#include "keelson/base/text.h"
#include "keelson/testing/folder.h"
#include "keelson/testing/http.h"
#include "keelson/testing/process.h"
#include "keelson/testing/wait.h"

#include "apps/policy/registry/tests/isolated.h"

#define SKIP_WITHOUT_IMAGE_TOOLS()                                                               \
  SKIP_UNLESS_ISOLATED();                                                                        \
  if (!::keelson::testing::find_program("cosign") || !::keelson::testing::find_program("crane")) \
  GTEST_SKIP() << "cosign and crane are not installed"

namespace keelson::policy::registry {

// crane's registry, and a key with which cosign signs its images. Make one only after
// SKIP_WITHOUT_IMAGE_TOOLS(). A tool that fails ends the test program.
class RealRegistry {
 public:
  RealRegistry()
      : server_(testing::Process::start({.command = {testing::find_program("crane").value(),
                                                     "registry", "serve", "--address", host()}})
                    .value()) {
    tool("cosign", {"generate-key-pair"});
    if (!testing::eventually([&] { return testing::http_get(port_, "/v2/").has_value(); })) {
      fatal("crane serves no registry: " + server_.last_errors());
    }
  }

  std::string host() const { return fmt::format("127.0.0.1:{}", port_); }
  std::string image(std::string_view tag) const { return fmt::format("{}/app:{}", host(), tag); }
  // As a string in JSON or YAML.
  std::string quoted_key() const {
    std::string quoted;
    append_quoted(quoted, read_file(folder_.path("cosign.pub")).value());
    return quoted;
  }

  // Gives the tag a new image, and returns its digest. Its one layer is an empty archive.
  std::string push(std::string_view tag) {
    folder_.write("layer.tar", std::string(512 * (2 + pushes_++), '\0'));
    const std::string pinned = tool("crane", {"append", "-f", "layer.tar", "-t", image(tag)});
    return std::string(trim(pinned.substr(pinned.find('@') + 1)));
  }
  // `words` begins with "sign" or "attest". Without `as_bundle` it does as cosign 2 did.
  void cosign(std::vector<std::string> words, std::string_view tag, bool as_bundle = false) const {
    words.insert(words.end(),
                 {"--yes", "--key=cosign.key", "--tlog-upload=false", "--use-signing-config=false",
                  fmt::format("--new-bundle-format={}", as_bundle), image(tag)});
    tool("cosign", std::move(words));
  }
  const testing::TemporaryFolder& folder() const { return folder_; }

 private:
  std::string tool(std::string_view name, std::vector<std::string> words) const {
    words.insert(words.begin(), testing::find_program(name).value());
    const Result<testing::Outcome> done = testing::run(
        {.command = words,
         .environment = {"COSIGN_PASSWORD=", "HOME=" + folder_.path(), "DOCKER_CONFIG"},
         .folder = folder_.path()});
    if (!done || done->exit_code != 0) fatal(done ? done->errors : done.error().message());
    return done->output;
  }

  testing::TemporaryFolder folder_;
  std::uint16_t port_ = testing::free_port();
  std::size_t pushes_ = 0;
  testing::Process server_;
};

}  // namespace keelson::policy::registry
