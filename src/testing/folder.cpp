#include "keelson/testing/folder.h"

#include <cstdlib>
#include <filesystem>
#include <utility>

#include "keelson/base/file.h"

namespace keelson::testing {

TemporaryFolder::TemporaryFolder()
    : path_(std::filesystem::temp_directory_path() / "keelson-test-XXXXXX") {
  if (::mkdtemp(path_.data()) == nullptr) fatal(system_error("making " + path_).message());
}

TemporaryFolder::TemporaryFolder(TemporaryFolder&& other) noexcept
    : path_(std::exchange(other.path_, {})) {}

TemporaryFolder& TemporaryFolder::operator=(TemporaryFolder other) noexcept {
  std::swap(path_, other.path_);
  return *this;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  if (!path_.empty()) std::filesystem::remove_all(path_, ignored);
}

std::string TemporaryFolder::path(std::string_view name) const {
  return fmt::format("{}/{}", path_, name);
}

std::string TemporaryFolder::write(std::string_view name, std::string_view bytes,
                                   unsigned mode) const {
  std::string file = path(name);
  std::error_code shown_by_the_write;
  std::filesystem::create_directories(std::filesystem::path(file).parent_path(),
                                      shown_by_the_write);
  if (const auto written = write_file(file, bytes, mode); !written) {
    fatal(written.error().message());
  }
  return file;
}

}  // namespace keelson::testing
