#include <gtest/gtest.h>

#include "keelson/http/server.h"
#include "keelson/testing/certificates.h"
#include "keelson/testing/folder.h"
#include "keelson/testing/process.h"

#include "src/http/tests/conversation.h"

namespace keelson::http {
namespace {

Task<Response> greet_and_echo(Incoming request) {
  const Result<std::string> body = co_await request.body.read_all(8U << 20U);
  co_return Response{.body = request.peer->certificate.value_or(Peer::Certificate{}).common_name +
                             ":" + body.value_or("unreadable")};
}

Task<> until_exit(testing::Process* process) {
  for (const Instant deadline = now() + 60s; process->running() && now() < deadline;) {
    co_await sleep_for(5ms);
  }
}

TEST(OtherClients, CurlAndKubectlAreServed) {
  const testing::Authority authority;
  const testing::KeyPair own = authority.issue();
  const testing::KeyPair user = authority.issue({.name = "user"});
  const testing::TemporaryFolder folder;
  const std::string upload(3'000'000, 'x');
  folder.write("upload", upload);
  folder.write("ca", authority.certificate());
  folder.write("cert", user.certificate);
  folder.write("key", user.key);

  Loop loop;
  const Listener listener = Listener::bind("127.0.0.1:0").value();
  const auto server =
      Server::start(listener, {.tls = ServerTls{own.certificate, own.key, authority.certificate()}},
                    greet_and_echo)
          .value();
  const std::string url = fmt::format("https://127.0.0.1:{}", listener.port());
  const auto curl = [&](std::vector<std::string> flags) {
    flags.insert(flags.begin(),
                 {"curl", "-qsS", "--noproxy", "*", "--cacert", "ca", "--cert", "cert", "--key",
                  "key", "--data-binary", "@upload", "-w", " %{http_version}", url});
    return flags;
  };
  for (const auto& [command, ending] :
       std::vector<std::pair<std::vector<std::string>, std::string>>{
           {curl({"--http2"}), " 2"},
           {curl({"--http2", "--tls-max", "1.2"}), " 2"},
           {curl({"--http1.1"}), " 1.1"},
           {curl({"--no-alpn", "-H", "Transfer-Encoding: chunked"}), " 1.1"},
           {{testing::find_program("kubectl").value(), "--server", url,
             "--certificate-authority=ca", "--client-certificate=cert", "--client-key=key",
             "create", "--raw=/", "-f", "upload"},
            ""}}) {
    auto process = testing::Process::start({.command = command, .folder = folder.path()}).value();
    loop.run(until_exit(&process));
    EXPECT_TRUE(process.output() == fmt::format("user:{}{}", upload, ending))
        << command.back() << ": " << process.last_errors();
  }
}

}  // namespace
}  // namespace keelson::http
