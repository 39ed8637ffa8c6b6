#include "apps/policy/engine/variables/variables.h"

#include <algorithm>

#include "keelson/base/text.h"
#include "keelson/value/json.h"

#include "apps/policy/engine/rewrite.h"
#include "apps/policy/engine/variables/context_entry.h"
#include "apps/policy/engine/variables/found_images.h"
#include "apps/policy/engine/variables/provenance.h"

namespace keelson::policy {
namespace {

constexpr std::array<std::string_view, 4> kBuiltIns = {"request", "images", "serviceAccountName",
                                                       "serviceAccountNamespace"};
constexpr std::size_t kMaxDefinitionDepth = 100;
constexpr std::size_t kExpressionStepsPerStep = 50;
constexpr std::size_t kMaxExplainedBytes = 300;

Value text_list(const std::vector<std::string>& texts) {
  return Value::array(std::vector<Value>(texts.begin(), texts.end()));
}

Value request_variable(const Request& request, const Value& object) {
  const bool admitted = !request.admission.is_null();
  std::vector<Member> members;
  members.reserve(request.admission.size() + 7);
  members.push_back({"namespace", request.ns});
  std::ranges::copy(request.admission.members(), std::back_inserter(members));
  members.push_back({"operation", operation_name(request.operation)});
  if (admitted || !object.is_null()) members.push_back({"object", object});
  if (admitted || !request.old_object.is_null()) {
    members.push_back({"oldObject", request.old_object});
  }
  if (const Requester& who = request.requester; who.is_known()) {
    members.push_back({"userInfo", who.user_info.is_map() ? who.user_info : Value::map()});
    members.push_back({"roles", text_list(who.roles)});
    members.push_back({"clusterRoles", text_list(who.cluster_roles)});
  }
  return Value::take_map(members);
}

// Part 2 or 3 of "system:serviceaccount:namespace:name".
Value service_account_part(const Requester& requester, std::size_t part) {
  if (!requester.is_known()) return {};
  const std::string_view user = requester.user_info["username"].as_string();
  const std::vector<std::string_view> parts = split(user, ':');
  return user.starts_with("system:serviceaccount:") && parts.size() >= 4 ? parts[part] : "";
}

std::string explained(const Result<Value>& value) {
  if (!value) return "error: " + value.error().message();
  std::string text = to_json(*value);
  if (text.size() > kMaxExplainedBytes) text.replace(kMaxExplainedBytes, text.size(), "...");
  return text;
}

}  // namespace

Variables::Block::~Block() {
  owner_.bindings_.resize(size_);
  for (Binding& binding : owner_.bindings_) {
    if (binding.transient) binding.value.reset();
  }
}

Result<> Variables::DepthGuard::check() const {
  if (owner_.depth_ <= kMaxDefinitionDepth) return {};
  return owner_.evaluation_.abandon(
      fail("variables are defined by one another more than {} deep", kMaxDefinitionDepth));
}

Variables::Variables(Evaluation& evaluation, const Request& request, Value object)
    : evaluation_(evaluation),
      request_(request),
      object_(std::move(object)),
      given_(evaluation.environment().variables) {
  const Value& by_rule = evaluation.environment().rule_variables;
  const RuleTraits& rule = evaluation.rule().traits();
  const Value& own = by_rule[by_rule.contains(rule.name) ? rule.name : rule.origin];
  if (!own.is_null()) given_ = overlay(given_, own);
}

void Variables::set_object(Value object) {
  object_ = std::move(object);
  built_ins_.front().reset();
}

void Variables::declare(std::span<const ContextEntry> entries) {
  for (const ContextEntry& entry : entries) {
    const std::optional<Cluster::Source> source = entry.source();
    if (source && !evaluation_.cluster().offers(*source)) continue;
    bindings_.push_back({.name = entry.name(), .entry = &entry});
  }
}

void Variables::bind(std::string name, Value value, bool untrusted) {
  if (const Value* given = given_.find(name)) value = overlay(value, *given);
  bindings_.push_back({.name = std::move(name), .value = std::move(value), .untrusted = untrusted});
}

void Variables::bind_element(const Value& element, std::size_t index, std::size_t nesting,
                             bool untrusted) {
  const std::string level = std::to_string(nesting);
  bind("element", element, untrusted);
  bind("element" + level, element, untrusted);
  bind("elementIndex", index, false);
  bind("elementIndex" + level, index, false);
}

Result<Value> Variables::query(const jmespath::Expression& expression, const Value* document) {
  KEELSON_CHECK(evaluation_.step());
  std::size_t steps = 0;
  Result<Value> value = document != nullptr
                            ? expression.evaluate(*document, *this, &steps)
                            : expression.evaluate(static_cast<Root&>(*this), &steps);
  KEELSON_CHECK(evaluation_.step(steps / kExpressionStepsPerStep));
  if (evaluation_.is_explaining()) {
    evaluation_.explain("  {} = {}", expression.text(), explained(value));
  }
  if (value) return value;
  if (value.error().reason() == jmespath::kLimitExceeded) return evaluation_.abandon(value.error());
  if (value.error().reason() == "Context") return value;
  return value.error().within("JMESPath query failed");
}

Result<const Value*> Variables::find(std::string_view name) {
  std::optional<std::size_t> later;
  for (std::size_t i = bindings_.size(); i-- > 0;) {
    const Binding& binding = bindings_[i];
    if (binding.name != name || binding.loading) continue;
    if (binding.entry == nullptr || !loading_ || i < *loading_) return read(i);
    if (binding.value) later = i;
  }
  KEELSON_TRY(const Value* value, read_built_in(name));
  if (value == nullptr) value = given_.find(name);
  if (value == nullptr && later) return read(*later);
  return value;
}

std::optional<Text::Pieces> Variables::trace(std::string_view name, std::string_view wanted) {
  for (std::size_t i = loading_.value_or(bindings_.size()); i-- > 0;) {
    const Binding& binding = bindings_[i];
    if (binding.name != name) continue;
    if (!binding.value || !*binding.value) return std::nullopt;
    const Value& value = **binding.value;
    if (!evaluation_.step(1 + (value.weight() / kBytesPerStep)) || !holds_text(value, wanted)) {
      return std::nullopt;
    }
    if (!binding.untrusted) return Text::Pieces{{wanted}};
    const DepthGuard depth_guard(*this);
    if (binding.entry == nullptr || !depth_guard.check()) return std::nullopt;
    // The entry is worked out again, and must see the names that it saw then.
    const std::optional<std::size_t> outer = std::exchange(loading_, i);
    std::optional<Text::Pieces> pieces = binding.entry->trace(wanted, *this);
    loading_ = outer;
    return pieces;
  }
  return std::nullopt;
}

Result<const Value*> Variables::read(std::size_t index) {
  Binding& binding = bindings_[index];
  if (!binding.value) {
    const DepthGuard depth_guard(*this);
    KEELSON_CHECK(depth_guard.check());
    const std::size_t reads = untrusted_reads_;
    const std::optional<std::size_t> outer = std::exchange(loading_, index);
    binding.loading = true;
    binding.value = binding.entry->load(*this);
    binding.loading = false;
    loading_ = outer;
    binding.untrusted = untrusted_reads_ != reads;
  }
  if (binding.untrusted) count_foreign_read();
  if (loading_ && (binding.transient || (binding.entry == nullptr && index > *loading_))) {
    bindings_[*loading_].transient = true;
  }
  // The error gets a reason of its own, so that `||` does not mistake it for a missing key.
  if (!*binding.value) return Error(binding.value->error().message(), "Context");
  return &**binding.value;
}

Result<const Value*> Variables::read_built_in(std::string_view name) {
  const auto* found = std::ranges::find(kBuiltIns, name);
  if (found == kBuiltIns.end()) return nullptr;
  std::optional<Value>& cached = built_ins_.at(static_cast<std::size_t>(found - kBuiltIns.begin()));
  if (!cached) {
    KEELSON_TRY(Value value, built_in(name));
    if (const Value* given = given_.find(name)) {
      // A values file only adds to the images that the object has. For other variables it
      // overrides.
      value =
          name == "images" && !value.is_null() ? overlay(*given, value) : overlay(value, *given);
    }
    cached = std::move(value);
  }
  count_foreign_read();
  return cached->is_null() ? nullptr : &*cached;
}

Result<Value> Variables::built_in(std::string_view name) const {
  if (name == "request") return request_variable(request_, object_);
  if (name == "images") {
    return images_variable(
        ImageExtractors().find(request_.subject(), evaluation_.environment().configuration));
  }
  return service_account_part(request_.requester, name == "serviceAccountName" ? 3 : 2);
}

Result<Value> Variables::whole() {
  std::vector<std::string_view> names(kBuiltIns.begin(), kBuiltIns.end());
  for (const Member& member : given_.members()) names.push_back(member.name());
  for (const Binding& binding : bindings_) names.emplace_back(binding.name);
  std::vector<Member> members;
  for (const std::string_view name : names) {
    const Result<const Value*> value = find(name);
    if (value && *value != nullptr) members.push_back({name, **value});
  }
  return Value::take_map(members);
}

}  // namespace keelson::policy
