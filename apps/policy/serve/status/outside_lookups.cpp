#include "apps/policy/serve/status/outside_lookups.h"

#include <algorithm>

#include "keelson/base/text.h"
#include "keelson/expr/regex.h"

namespace keelson::policy::serve {
namespace {

// `is_continued` says that an expression appends more text to the URL.
void add_origin(OutsideLookups& found, std::string_view url, bool is_continued) {
  const std::size_t path = url.find('/', url.find("//") + 2);
  std::string origin(url.substr(0, path));
  if (origin.contains("{{") || (is_continued && path == std::string_view::npos)) origin.clear();
  if (std::ranges::count(found.origins, origin) == 0) found.origins.push_back(std::move(origin));
}

void add_cel_calls(OutsideLookups& found, std::string_view expression) {
  static const expr::Regex kWrittenUrl =
      expr::Regex::compile(R"(\.\s*(?:[gG]et|[pP]ost)\(\s*['"](https?://[^'"]*)['"]\s*(\+?))")
          .value();
  static const expr::Regex kComputedUrl =
      expr::Regex::compile(
          R"((?:^|[^.\w])http\s*\.\s*(?:[cC]lient\([^()]*\)\s*\.\s*)?(?:[gG]et|[pP]ost)\(\s*[^'"\s])")
          .value();
  static const expr::Regex kGlobalContext =
      expr::Regex::compile(R"((?:^|[^.\w])globalContext\s*\.\s*[gG]et\()").value();
  for (const auto& call :
       kWrittenUrl.find(expression).value_or(std::vector<expr::Regex::Match>())) {
    add_origin(found, call[1], !call[2].empty());
  }
  if (kComputedUrl.matches(expression)) add_origin(found, "", true);
  found.reads_global_context |= kGlobalContext.matches(expression);
}

void add_outside_lookups(OutsideLookups& found, const Value& part, bool has_cel) {
  if (const Value& url = part.at({"apiCall", "service", "url"}); url.is_string()) {
    add_origin(found, url.as_string(), false);
  }
  found.reads_global_context |= part["globalReference"].is_map();
  if (has_cel && part.is_string()) add_cel_calls(found, part.as_string());
  for (const Value& item : part.items()) add_outside_lookups(found, item, has_cel);
  for (const Member& member : part.members()) {
    // These hold objects, which may themselves be policies, or else prose.
    const std::string_view key = member.name();
    if (key == "data" || key == "pattern" || key == "patchStrategicMerge" || key == "message") {
      continue;
    }
    add_outside_lookups(found, member.value, has_cel);
  }
}

}  // namespace

OutsideLookups OutsideLookups::of(const Value& document) {
  OutsideLookups found;
  add_outside_lookups(found, document["spec"],
                      document["apiVersion"].as_string().starts_with("policies.kyverno.io/"));
  if (document.at({"metadata", "namespace"}).as_string().empty()) return found;
  if (!found.origins.empty()) found.problem = "a namespaced policy cannot call a service";
  if (found.reads_global_context) {
    found.problem = "a namespaced policy cannot read the global context";
  }
  return found;
}

}  // namespace keelson::policy::serve
