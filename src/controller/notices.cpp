#include "src/controller/notices.h"

#include "keelson/base/log.h"

#include "src/controller/describe.h"

namespace keelson::controller {

void Notices::tell(const Notice& notice) {
  log::write(notice.is_warning ? log::Level::warning : log::Level::info, notice.message,
             {{"object", name_of(notice.about)}, {"reason", notice.reason}});
  if (!only_log_) events_.record(notice);
}

void Notices::replace_warnings(Work& work, const std::vector<Notice>& notices) {
  std::vector<std::size_t> warnings;
  for (const Notice& notice : notices) {
    if (!notice.is_warning) continue;
    warnings.push_back(hash_of(notice));
    if (holders_[warnings.back()]++ > 0) continue;
    standing_.add(1);
    tell(notice);
  }
  for (const std::size_t old : std::exchange(work.warnings, std::move(warnings))) {
    if (--holders_[old] > 0) continue;
    holders_.erase(old);
    standing_.add(-1);
  }
}

}  // namespace keelson::controller
