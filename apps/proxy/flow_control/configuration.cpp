#include "apps/proxy/flow_control/configuration.h"

#include <algorithm>

namespace keelson::proxy::flow_control {
namespace {

// As for a list that kube-apiserver serves from its cache.
constexpr std::int64_t kMaxWidth = 10;

std::int64_t divided_up(std::int64_t amount, std::int64_t by) { return (amount + by - 1) / by; }

std::int64_t percent_of(std::int64_t amount, const Value& percent) {
  return ((amount * percent.as_integer()) + 50) / 100;
}

bool is_exempt_level(const Object& level) { return level["spec"]["type"].as_string() == "Exempt"; }

const Value& limits_of(const Object& level) {
  return level["spec"][is_exempt_level(level) ? "exempt" : "limited"];
}

std::int64_t shares_of(const Object& level) {
  return limits_of(level)["nominalConcurrencyShares"].as_integer();
}

PriorityLevel read_level(const Object& object, std::int64_t seats, std::int64_t all_shares) {
  const auto gauge = [&](std::string_view name, std::string_view help) {
    return metrics::Gauge(name, help, {{"priority_level", object.name()}});
  };
  const Value& limits = limits_of(object);
  const Value& queuing = limits["limitResponse"]["queuing"];
  const std::int64_t nominal = divided_up(seats * shares_of(object), all_shares);
  const std::int64_t hand_size = queuing["handSize"].as_integer();
  const Value& borrowing = limits["borrowingLimitPercent"];
  gauge("keelson_flowcontrol_nominal_limit_seats", "The seats that a priority level is due.")
      .set(static_cast<double>(nominal));
  return {
      .name = std::string(object.name()),
      .uid = std::string(object.uid()),
      .is_exempt = is_exempt_level(object),
      .shares = shares_of(object),
      .nominal_seats = nominal,
      .lendable_seats = percent_of(nominal, limits["lendablePercent"]),
      .most_seats = nominal + (borrowing.is_null() ? seats : percent_of(nominal, borrowing)),
      .max_width = std::clamp<std::int64_t>(
          std::min(divided_up(nominal * 15, 100), nominal / std::max<std::int64_t>(hand_size, 1)),
          1, kMaxWidth),
      .queues = queuing["queues"].as_integer(),
      .hand_size = hand_size,
      .queue_length_limit = queuing["queueLengthLimit"].as_integer(),
      .executing_seats = gauge("keelson_flowcontrol_current_executing_seats", "Seats in use."),
      .waiting_requests =
          gauge("keelson_flowcontrol_current_inqueue_requests", "Requests that wait for seats.")};
}

std::string_view level_name_in(const Object& schema) {
  return schema["spec"]["priorityLevelConfiguration"]["name"].as_string();
}

bool covers(const Value& pattern, std::string_view text) {
  return pattern.as_string() == "*" || pattern.as_string() == text;
}

bool any_covers(const Value& patterns, std::string_view text) {
  return std::ranges::any_of(patterns.items(),
                             [&](const Value& pattern) { return covers(pattern, text); });
}

bool subject_matches(const Value& subject, const UserInfo& user) {
  const std::string_view kind = subject["kind"].as_string();
  if (kind == "User") return covers(subject["user"]["name"], user.name);
  if (kind == "Group") {
    const std::string_view group = subject["group"]["name"].as_string();
    return group == "*" || user.is_in(group);
  }
  constexpr std::string_view kPrefix = "system:serviceaccount:";
  if (kind != "ServiceAccount" || !user.name.starts_with(kPrefix)) return false;
  const std::string_view account = std::string_view(user.name).substr(kPrefix.size());
  const std::size_t colon = account.find(':');
  return colon != std::string_view::npos &&
         account.substr(0, colon) == subject["serviceAccount"]["namespace"].as_string() &&
         covers(subject["serviceAccount"]["name"], account.substr(colon + 1));
}

bool resource_rule_matches(const Value& rule, const Attributes& asked) {
  return any_covers(rule["apiGroups"], asked.group) &&
         any_covers(rule["resources"], asked.subresource.empty()
                                           ? asked.resource
                                           : asked.resource + "/" + asked.subresource) &&
         (asked.ns.empty() ? rule["clusterScope"].as_bool()
                           : any_covers(rule["namespaces"], asked.ns));
}

// Unlike in RBAC, "/healthz" also stands for all that is under it.
bool url_rule_matches(const Value& rule, const Attributes& asked) {
  const std::string_view path = asked.target.path;
  return std::ranges::any_of(rule["nonResourceURLs"].items(), [&](const Value& pattern) {
    std::string_view stem = pattern.as_string();
    if (stem.ends_with('*')) stem.remove_suffix(1);
    if (stem.ends_with('/')) stem.remove_suffix(1);
    return covers(pattern, path) ||
           (path.starts_with(stem) && path.substr(stem.size()).starts_with('/'));
  });
}

bool schema_matches(const Object& schema, const UserInfo& user, const Attributes& asked) {
  const auto is_user = [&](const Value& subject) { return subject_matches(subject, user); };
  const auto is_asked = [&](const Value& rule) {
    return any_covers(rule["verbs"], asked.verb) &&
           (asked.is_resource ? resource_rule_matches : url_rule_matches)(rule, asked);
  };
  return std::ranges::any_of(schema["spec"]["rules"].items(), [&](const Value& rule) {
    return std::ranges::any_of(rule["subjects"].items(), is_user) &&
           std::ranges::any_of(
               rule[asked.is_resource ? "resourceRules" : "nonResourceRules"].items(), is_asked);
  });
}

std::string_view name_of(const FlowSchema& schema) { return schema.object.name(); }

}  // namespace

FlowSchema::FlowSchema(Object schema, std::size_t level_index)
    : object(std::move(schema)),
      level(level_index),
      dispatched("keelson_flowcontrol_dispatched_requests_total", "Requests that got their seats.",
                 {{"flow_schema", object.name()}, {"priority_level", level_name_in(object)}}),
      waited("keelson_flowcontrol_request_wait_duration_seconds",
             "How long requests waited that found no seat at once.",
             {{"priority_level", level_name_in(object)}}) {}

std::uint64_t FlowSchema::flow_of(const UserInfo& user, const Attributes& asked) const {
  const std::string_view method = object["spec"]["distinguisherMethod"]["type"].as_string();
  std::string_view distinguisher;
  if (method == "ByUser") distinguisher = user.name;
  if (method == "ByNamespace") distinguisher = asked.ns;
  const std::hash<std::string_view> hash;
  return (hash(object.name()) * 31) + hash(distinguisher);
}

void FlowSchema::count_rejection(std::string_view reason) const {
  metrics::Counter("keelson_flowcontrol_rejected_requests_total", "Requests that got a 429.",
                   {{"flow_schema", object.name()},
                    {"priority_level", level_name_in(object)},
                    {"reason", reason}})
      .add();
}

Result<Configuration> Configuration::make(const std::vector<Object>& schemas,
                                          const std::vector<Object>& levels, std::int64_t seats,
                                          const Configuration& before) {
  Configuration made{.is_known = true};
  std::int64_t all_shares = 0;
  for (const Object& level : levels) all_shares += shares_of(level);
  for (const Object& object : levels) {
    PriorityLevel& level =
        made.levels.emplace_back(read_level(object, seats, std::max<std::int64_t>(all_shares, 1)));
    const auto old = std::ranges::find(before.levels, level.name, &PriorityLevel::name);
    if (old != before.levels.end()) level.seats = old->seats;
  }
  for (const Object& schema : schemas) {
    // The server too ignores a schema whose priority level does not exist.
    const auto level = std::ranges::find(levels, level_name_in(schema), &Object::name);
    if (level != levels.end()) made.schemas.emplace_back(schema, level - levels.begin());
  }
  std::ranges::sort(made.schemas, {}, [](const FlowSchema& schema) {
    return std::pair(schema.object["spec"]["matchingPrecedence"].as_integer(), name_of(schema));
  });
  for (const std::string_view mandatory : {"exempt", "catch-all"}) {
    if (std::ranges::count(made.schemas, mandatory, name_of) == 0) {
      return fail("the FlowSchema {} or its priority level is missing", mandatory);
    }
  }
  return made;
}

const FlowSchema& Configuration::classify(const UserInfo& user, const Attributes& asked) const {
  for (const FlowSchema& schema : schemas) {
    if (schema_matches(schema.object, user, asked)) return schema;
  }
  return *std::ranges::find(schemas, std::string_view("catch-all"), name_of);
}

std::int64_t Configuration::spare_seats() const {
  std::int64_t spare = 0;
  for (const PriorityLevel& level : levels) {
    const std::int64_t unused = level.nominal_seats - level.seats.in_flight();
    if (unused > 0 || !level.is_exempt) spare += std::min(unused, level.lendable_seats);
  }
  return spare;
}

}  // namespace keelson::proxy::flow_control
