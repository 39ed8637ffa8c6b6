#include "src/server/audit/backups.h"

#include <fcntl.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <filesystem>
#include <map>

#include "keelson/base/file.h"
#include "keelson/base/log.h"
#include "keelson/base/time.h"

namespace keelson::audit {
namespace {

using Path = std::filesystem::path;

Path backup_path(const Path& log, Timestamp time) {
  std::string stamp = format_timestamp(time, 3);
  stamp.pop_back();
  std::ranges::replace(stamp, ':', '-');
  return log.parent_path() / (log.stem().string() + "-" + stamp + log.extension().string());
}

std::optional<Timestamp> time_of_backup(const Path& log, std::string name) {
  constexpr std::size_t kStampBytes = 23;
  if (name.ends_with(".gz")) name.resize(name.size() - 3);
  const std::size_t start = log.stem().string().size() + 1;
  if (name.size() < start + kStampBytes) return std::nullopt;
  std::string stamp = name.substr(start, kStampBytes) + "Z";
  stamp[13] = stamp[16] = ':';
  const Result<Timestamp> time = parse_timestamp(stamp);
  return time && backup_path(log, *time).filename() == name ? std::optional(*time) : std::nullopt;
}

Result<> compress_file(const std::string& path) {
  const std::string unfinished = path + ".gz.part";
  const Descriptor plain(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  const Descriptor output(open(unfinished.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
  gzFile packed =
      plain && output ? gzdopen(fcntl(output.number(), F_DUPFD_CLOEXEC, 0), "wb") : nullptr;
  bool is_whole = packed != nullptr;
  std::array<char, 65'536> buffer{};
  while (is_whole) {
    const ssize_t count = read(plain.number(), buffer.data(), buffer.size());
    if (count == 0) break;
    is_whole = count > 0 && gzwrite(packed, buffer.data(), static_cast<unsigned>(count)) == count;
  }
  is_whole = gzclose(packed) == Z_OK && is_whole && fsync(output.number()) == 0 &&
             rename(unfinished.c_str(), (path + ".gz").c_str()) == 0;
  const Error error = system_error("cannot compress " + path);
  unlink(is_whole ? path.c_str() : unfinished.c_str());
  return is_whole ? Result<>() : error;
}

}  // namespace

Result<> Backups::take_log() const {
  Timestamp time = std::chrono::system_clock::now();
  const auto exists = [](const std::string& path) { return access(path.c_str(), F_OK) == 0; };
  while (exists(backup_path(log_path, time)) ||
         exists(backup_path(log_path, time).string() + ".gz"))
    time += 1ms;
  if (rename(log_path.c_str(), backup_path(log_path, time).c_str()) != 0 && errno != ENOENT) {
    return system_error("cannot rotate the audit log");
  }
  return {};
}

std::size_t Backups::tidy() const {
  const Path log = log_path;
  std::multimap<Timestamp, std::string, std::greater<>> newest_first;
  std::error_code failure;
  for (std::filesystem::directory_iterator
           at(log.has_parent_path() ? log.parent_path() : ".", failure),
       end;
       !failure && at != end; at.increment(failure)) {
    if (const auto time = time_of_backup(log, at->path().filename()))
      newest_first.emplace(*time, at->path());
  }
  std::int64_t kept = 0;
  for (const auto& [time, path] : newest_first) {
    const auto age = std::chrono::floor<std::chrono::days>(std::chrono::system_clock::now() - time);
    Result<> done;
    if ((max_count > 0 && kept >= max_count) || (max_days > 0 && age.count() >= max_days)) {
      if (unlink(path.c_str()) != 0) done = system_error("cannot remove " + path);
    } else {
      ++kept;
      if (compress && !path.ends_with(".gz")) done = compress_file(path);
    }
    if (!done) log::warning(done.error().message());
  }
  return static_cast<std::size_t>(kept);
}

}  // namespace keelson::audit
