#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "keelson/base/time.h"

#include "apps/policy/sigstore/trusted_root.h"

namespace keelson::policy::sigstore {

// Names one root.json, which may then be fetched from a mirror that nobody trusts.
struct TufPin {
  std::int64_t version = 0;
  // Of its signed part in canonical JSON, in hexadecimal.
  std::string_view sha256;
};

inline constexpr std::string_view kPublicTufMirror = "https://tuf-repo-cdn.sigstore.dev";
// From github.com/sigstore/root-signing. Any later version can take its place.
inline constexpr TufPin kPublicTufRoot = {
    14, "ffffdfdd0d8747dcc3f8f73c6055d75f2bf36062664ccf98fdd6760ab578d85c"};

struct TufRequest {
  // Relative to the mirror and safe to append to its URL, such as "14.root.json".
  std::string path;
  std::size_t max_bytes = 0;
};

// Gets the TrustedRoot from a TUF repository. The caller does the fetching:
//
//   client.begin(now);
//   while (auto request = client.next()) KEELSON_CHECK(client.receive(fetch(*request)));
//   use(client.trusted_root());
//
// Keep the client for the next update, since it refuses metadata older than what it has seen. It
// has one owner.
class TufClient {
 public:
  static Result<TufClient> make(std::string_view root_json);
  // Its first update fetches that root.
  explicit TufClient(TufPin first_root);
  TufClient(TufClient&&) noexcept;
  TufClient& operator=(TufClient&&) noexcept;
  ~TufClient();

  // Starts an update, and abandons one that is under way.
  void begin(Timestamp now);
  // Nothing once the update has ended.
  std::optional<TufRequest> next() const;
  // Takes the file that next() named, or nothing if the mirror said 404 or 403. An error ends the
  // update.
  Result<> receive(std::optional<std::string_view> file);

  // What the last complete update gave, and when the first of its metadata expires.
  const TrustedRoot& trusted_root() const;
  Timestamp expires() const;

 private:
  class State;
  explicit TufClient(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace keelson::policy::sigstore
