#include "apps/controller_manager/explain.h"

#include <algorithm>

#include "keelson/command/terminal.h"

#include "apps/controller_manager/garbage_collector/controller.h"

namespace keelson::controller_manager {
namespace {

std::vector<std::string> lines_of(const Result<Plan>& plan) {
  if (!plan) return {"fails: " + plan.error().message()};
  std::vector<std::string> lines;
  if (const auto& reads = plan->live_reads(); !reads.empty() && !plan->writes().empty()) {
    const std::string more =
        reads.size() > 1 ? fmt::format(", and {} more such things", reads.size() - 1) : "";
    lines.push_back(fmt::format("would first {}{}", reads.front().describe(), more));
  }
  for (const Write& write : plan->writes()) lines.push_back("would " + write.describe());
  for (const std::string& wait : plan->waits()) lines.push_back("waits for " + wait);
  for (const Event& event : plan->events()) {
    if (event.is_warning) lines.push_back(fmt::format("warns {}: {}", event.reason, event.message));
  }
  if (const auto delay = plan->requeue_delay(); delay && plan->writes().empty()) {
    lines.push_back("looks again in " +
                    format_duration(std::chrono::ceil<std::chrono::seconds>(*delay)));
  }
  if (lines.empty()) lines.emplace_back("has nothing to do");
  return lines;
}

}  // namespace

void Explanation::hear(std::string_view controller, const Resource& resource, const Key& key,
                       const Result<Plan>& plan) {
  const bool is_own = controller == kGarbageCollector
                          ? key == garbage_key(resource_, key_)
                          : key == key_ && resource.qualified_name() == resource_.qualified_name();
  if (is_own) {
    lines_[std::string(controller)] = lines_of(plan);
    return;
  }
  const std::string heading = fmt::format("{}, for {}", controller, key.text());
  lines_.erase(heading);
  if (!plan) return;
  for (const Write& write : plan->writes()) {
    if (write.object.key() == key_ && write.object.kind() == resource_.kind)
      lines_[heading].push_back("would " + write.describe());
  }
  const std::string mention = fmt::format(" {} {} ", resource_.kind, key_.text());
  for (const std::string& wait : plan->waits()) {
    if (fmt::format(" {} ", wait).contains(mention)) lines_[heading].push_back("waits for " + wait);
  }
}

std::string Explanation::text() const {
  if (lines_.empty()) return "No controller has anything to do for it.\n";
  std::string text;
  for (const auto& [heading, lines] : lines_) {
    text += printable_line(heading) + ":\n";
    for (auto at = lines.begin(); at != lines.end();) {
      const auto next =
          std::find_if(at, lines.end(), [&](const auto& line) { return line != *at; });
      const std::string times = next - at > 1 ? fmt::format("{} times: ", next - at) : "";
      text += fmt::format("  {}{}\n", times, printable_line(*at));
      at = next;
    }
  }
  return text;
}

}  // namespace keelson::controller_manager
