#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <string>
#include <string_view>

#include "keelson/base/file.h"
#include "keelson/value/json.h"

namespace keelson {

// For tests of the public data in the folder that KEELSON_CONFORMANCE names.
class Conformance : public ::testing::Test {
 protected:
  void SetUp() override {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing in the tests changes the environment.
    const char* folder = std::getenv("KEELSON_CONFORMANCE");
    if (folder == nullptr || *folder == '\0') GTEST_SKIP() << "KEELSON_CONFORMANCE is not set";
    folder_ = folder;
  }

  Value load(std::string_view suite, std::string_view name) const {
    const auto text = read_file(fmt::format("{}/{}/{}.json", folder_, suite, name));
    const auto parsed = text ? parse_json(*text) : Result<Value>(text.error());
    if (!parsed) ADD_FAILURE() << name << ": " << parsed.error().message();
    return parsed.value_or(Value());
  }

 private:
  std::string folder_;
};

}  // namespace keelson
