#pragma once

#include <string>
#include <string_view>

namespace keelson::testing {

// A private folder, removed with all that it holds when dropped. A machine that cannot make or
// write one cannot test, so that is fatal. One owner.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(TemporaryFolder&& other) noexcept;
  TemporaryFolder& operator=(TemporaryFolder other) noexcept;
  ~TemporaryFolder();

  const std::string& path() const { return path_; }
  std::string path(std::string_view name) const;
  // Replaces the file in one step, making the folders that `name` needs, and gives its path.
  std::string write(std::string_view name, std::string_view bytes, unsigned mode = 0600) const;

 private:
  std::string path_;
};

}  // namespace keelson::testing
