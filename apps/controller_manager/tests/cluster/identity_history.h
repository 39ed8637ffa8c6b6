#pragma once

#include <gtest/gtest.h>

#include "keelson/base/text.h"

#include "apps/controller_manager/tests/cluster/history.h"

namespace keelson::controller_manager::test::identity {

inline std::string decoded(const Value& field) {
  return required(decode_base64(field.as_string()));
}

// A history whose objects are not in its namespace, and may have names that are not its own.
class ClusterWide : public History {
 public:
  using History::History;

 protected:
  std::string named(std::string_view suffix) const { return fmt::format("{}-{}", ns(), suffix); }
  std::vector<Object> own(std::string_view kind) const {
    std::vector<Object> found = cluster().objects().all(kind);
    std::erase_if(found, [&](const Object& each) { return !each.name().starts_with(named("")); });
    return found;
  }

  // Call it at the start of a round. It checks what the original has made of the first.
  void expect_a_silent_dry_run(int round) {
    if (round != 1 || cluster().program() != Program::original) return;
    const std::string printed = cluster().dry_run(controllers(), flags());
    for (const std::string_view line : split(printed, '\n'))
      EXPECT_TRUE(line.empty() || line.contains("-stale")) << line;
  }
};

// Kubelets that join and renew, and requests that keep or break each signer's rules.
std::unique_ptr<History> make_certificates_history(History::Stage stage);

}  // namespace keelson::controller_manager::test::identity
