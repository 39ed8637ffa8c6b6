#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "keelson/base/result.h"
#include "keelson/testing/control_plane.h"

namespace keelson::deploy {

// For what a test cannot go on without.
template <class T>
T must(Result<T> result) {
  if (!result) fatal(result.error().message());
  return *std::move(result);
}

// One for all tests.
testing::ControlPlane& plane();

// Creates the object as admin, and gives the server's answer.
Value create(std::string_view path, std::string_view yaml);

// A command's standard output, or an error with its standard error.
Result<std::string> output_of(const testing::ProcessOptions& options);

// `values` is YAML, and none when empty. The namespace is "keelson" unless `arguments` name one.
Result<std::string> helm(std::vector<std::string> arguments, std::string_view values = {});

std::vector<Value> documents_in(std::string_view yaml);

}  // namespace keelson::deploy
