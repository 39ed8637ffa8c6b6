// signed_registry COUNT FILE
//
// Serves, until it is ended, COUNT images app:with-key-N that are signed with a key, and as many
// app:keyless-N. It writes what a policy needs to trust them into FILE, as JSON.

#include <span>

#include "keelson/async/loop.h"
#include "keelson/base/file.h"

#include "apps/policy/registry/tests/mock_registry.h"

namespace keelson::policy::registry {
namespace {

Task<> serve_signed_images(std::int64_t count, std::string file) {
  const Timestamp time = std::chrono::system_clock::now();
  const sigstore::TestSigstore sigstore(time);
  const sigstore::TestSigning keyless;
  const sigstore::TestKey key;
  MockRegistry registry;
  for (std::int64_t i = 0; i < count; ++i) {
    for (const bool has_key : {true, false}) {
      const std::string tag = fmt::format("{}-{}", has_key ? "with-key" : "keyless", i);
      const Value image = registry.put_image(tag, tag);
      registry.attach(image, sigstore.sign(MockRegistry::digest_of(image),
                                           has_key ? sigstore::TestSigning{.key = key} : keyless));
    }
  }
  const Value trust = Value::map({{"host", registry.host()},
                                  {"key", key.public_pem()},
                                  {"subject", keyless.subject},
                                  {"issuer", keyless.issuer},
                                  {"roots", sigstore.roots()},
                                  {"rekorKey", sigstore.rekor_keys()},
                                  {"ctLogKey", sigstore.ct_log_keys()}});
  if (const Result<> written = write_file(file, to_json(trust)); !written) {
    fatal(written.error().message());
  }
  while (true) {
    co_await sleep_for(1s);
    registry.seen.clear();
  }
}

}  // namespace
}  // namespace keelson::policy::registry

int main(int count, char** words) {
  const std::span arguments(words, static_cast<std::size_t>(count));
  const auto images = count == 3 ? keelson::parse_integer(arguments[1]) : std::nullopt;
  if (!images) keelson::fatal("usage: signed_registry COUNT FILE");
  keelson::Loop().run(keelson::policy::registry::serve_signed_images(*images, arguments[2]));
}
