#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>

#include "keelson/async/scope.h"
#include "keelson/async/threads.h"
#include "keelson/base/file.h"
#include "keelson/base/text.h"

#include "src/server/audit/backups.h"
#include "src/server/audit/destination.h"

namespace keelson::audit {
namespace {

class LogFile final : public Destination {
 public:
  explicit LogFile(const Options& options)
      : backups_{.log_path = options.log_path,
                 .max_count = options.log_max_backups,
                 .max_days = options.log_max_days,
                 .compress = options.log_compress},
        max_bytes_(std::min<std::int64_t>(
                       options.log_max_megabytes > 0 ? options.log_max_megabytes : 100, 1 << 30)
                   << 20) {}

  Result<> open() {
    const std::string& path = backups_.log_path;
    std::error_code reported_by_open;
    std::filesystem::create_directories(std::filesystem::path(path).parent_path(),
                                        reported_by_open);
    file_ = Descriptor(path == "-"
                           ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
                           : ::open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600));
    if (!file_) return system_error("cannot open the audit log " + path);
    return {};
  }

  Task<Result<>> write(const std::vector<std::string_view>* events) override {
    std::string lines;
    for (const std::string_view event : *events) lines.append(event).append("\n");
    co_return append(lines);
  }

 private:
  // The file's size, or nothing for what cannot be truncated or rotated, such as a pipe.
  std::optional<off_t> size() const {
    struct stat status{};
    const bool is_file =
        backups_.log_path != "-" && fstat(file_.number(), &status) == 0 && S_ISREG(status.st_mode);
    return is_file ? std::optional(status.st_size) : std::nullopt;
  }

  Result<> append(std::string_view lines) {
    if (!file_) KEELSON_CHECK(open());
    std::optional<off_t> before = size();
    if (before > 0 && *before + std::ssize(lines) > max_bytes_) {
      KEELSON_CHECK(rotate());
      before = size();
    }
    while (!lines.empty()) {
      const ssize_t written = ::write(file_.number(), lines.data(), lines.size());
      if (written >= 0) lines.remove_prefix(static_cast<std::size_t>(written));
      if (written >= 0 || errno == EINTR) continue;
      const Error error = system_error("cannot write the audit log");
      // A full disk must not leave half a line for the next event to be joined to.
      if (before && ftruncate(file_.number(), *before) != 0)
        return error.within("a line is left unfinished");
      return error;
    }
    return {};
  }

  Result<> rotate() {
    KEELSON_CHECK(backups_.take_log());
    tidying_.spawn(tidy());
    return open();
  }

  Task<> tidy() {
    co_await pool_.run(+[](Backups backups) { return backups.tidy(); }, backups_);
  }

  Backups backups_;
  std::int64_t max_bytes_;
  Descriptor file_;
  Pool pool_{1};
  Scope tidying_;
};

}  // namespace

Result<std::unique_ptr<Destination>> open_log(const Options& options) {
  if (options.log_format != "json") {
    return fail("--audit-log-format {} is not supported; use json", quote(options.log_format));
  }
  auto log = std::make_unique<LogFile>(options);
  KEELSON_CHECK(log->open());
  return log;
}

}  // namespace keelson::audit
