#include "src/server/registration.h"

#include <set>

#include "keelson/api/schema.h"
#include "keelson/base/text.h"
#include "keelson/http/url.h"
#include "keelson/value/patch.h"

#include "src/server/ownership.h"

namespace keelson {
namespace {

template <class Strings>
Value array_of(const Strings& strings) {
  return Value::array(std::vector<Value>(strings.begin(), strings.end()));
}

const std::string& service_name(const WebhookOptions& options) {
  return options.service.empty() ? options.name : options.service;
}

Value client_config(const Webhook& webhook, const WebhookOptions& options,
                    std::string_view authorities) {
  // Without authorities, caBundle is left out, so that another program such as cert-manager's
  // injector can own it.
  const Value config =
      authorities.empty() ? Value::map() : Value::map({{"caBundle", encode_base64(authorities)}});
  if (options.url.empty()) {
    return config.with("service", Value::map({{"namespace", options.ns},
                                              {"name", service_name(options)},
                                              {"port", options.service_port},
                                              {"path", webhook.path}}));
  }
  return config.with("url",
                     options.url.substr(0, options.url.find_last_not_of('/') + 1) + webhook.path);
}

Value webhook_rules(const Webhook& webhook) {
  std::vector<Value> rules;
  rules.reserve(webhook.resources.size());
  for (const Resource& resource : webhook.resources) {
    rules.push_back(Value::map({{"apiGroups", Value::array({resource.group})},
                                {"apiVersions", Value::array({resource.version})},
                                {"resources", Value::array({resource.plural})},
                                {"operations", array_of(webhook.operations)}}));
  }
  return Value::take_array(rules);
}

// Adds the exempt namespaces to whatever namespaceSelector the webhook has.
Value with_exemptions(const Value& entry, bool is_for_exempt, const WebhookOptions& options) {
  std::set<std::string> exempt(options.exempt_namespaces.begin(), options.exempt_namespaces.end());
  if (!options.ns.empty()) exempt.insert(options.ns);
  if (exempt.empty()) return entry;
  const Value exemption = Value::map({{"key", "kubernetes.io/metadata.name"},
                                      {"operator", is_for_exempt ? "In" : "NotIn"},
                                      {"values", array_of(exempt)}});
  return entry.with({"namespaceSelector", "matchExpressions"},
                    entry.at({"namespaceSelector", "matchExpressions"}).appended(exemption));
}

Value webhook_entry(const Webhook& webhook, const WebhookOptions& options,
                    std::string_view authorities) {
  const Value entry = Value::map({{"name", webhook.name},
                                  {"admissionReviewVersions", Value::array({"v1"})},
                                  {"clientConfig", client_config(webhook, options, authorities)},
                                  {"rules", webhook_rules(webhook)},
                                  {"failurePolicy", webhook.fail_open ? "Ignore" : "Fail"},
                                  {"sideEffects", "NoneOnDryRun"},
                                  {"timeoutSeconds", webhook.timeout / 1s}});
  return with_exemptions(webhook.fields.is_map() ? apply_merge_patch(entry, webhook.fields) : entry,
                         webhook.for_exempt_namespaces, options);
}

Task<Result<>> apply_configuration(Client client, std::string kind, std::string name, Value entries,
                                   Value metadata) {
  const Resource resource = guess_resource("admissionregistration.k8s.io/v1", kind);
  const Result<Object> existing = co_await client.get(resource, Key("", name));
  if (!existing && existing.error().code() != 404 && existing.error().code() != 403) {
    co_return existing.error().within(kind);
  }
  // The Helm chart creates the configuration empty, so that uninstalling deletes it. Its managed-by
  // label must stay "Helm", or Helm would not know it as its own.
  const bool is_charts = existing && is_managed(*existing, "Helm");
  // A program that never had this kind of webhook needs no rights to it.
  if (entries.size() == 0 && !is_charts && !(existing && is_managed(*existing))) co_return {};
  Object wanted = Object::make(resource, "", name).with({"webhooks"}, entries);
  for (const Member& label : metadata["labels"].members()) {
    if (label.name() == "app.kubernetes.io/managed-by") continue;
    wanted = wanted.with_label(label.name(), label.value.as_string());
  }
  if (metadata["annotations"].size() > 0) {
    wanted = wanted.with({"metadata", "annotations"}, metadata["annotations"]);
  }
  const Result<Object> applied =
      co_await client.apply(resource, is_charts ? wanted : mark_as_managed(wanted));
  if (!applied) co_return applied.error().within(kind);
  co_return {};
}

}  // namespace

Result<std::vector<std::string>> webhook_hosts(const WebhookOptions& options) {
  if (options.url.empty()) {
    if (options.ns.empty()) return fail("a webhook needs a URL, or its Service's namespace");
    return std::vector{fmt::format("{}.{}.svc", service_name(options), options.ns)};
  }
  const Result<http::Url> url = http::Url::parse(options.url);
  if (!url) return url.error().within("the webhook's URL");
  if (url->scheme != "https" || !url->user.empty() || url->target.contains('?')) {
    return fail("the webhook's URL must begin with https://, and have no user or query");
  }
  return std::vector{url->host};
}

Task<Result<>> apply_webhook_configurations(Client client, WebhookOptions options,
                                            std::vector<Webhook> webhooks,
                                            std::string authorities) {
  std::vector<Value> mutating;
  std::vector<Value> validating;
  Value mutating_metadata;
  Value validating_metadata;
  for (const Webhook& webhook : webhooks) {
    if (!webhook.path.starts_with('/')) {
      co_return fail("the path of the webhook {} must begin with a slash", quote(webhook.name));
    }
    (webhook.mutating ? mutating : validating)
        .push_back(webhook_entry(webhook, options, authorities));
    if (!webhook.configuration_metadata.is_map()) continue;
    Value& metadata = webhook.mutating ? mutating_metadata : validating_metadata;
    metadata = apply_merge_patch(metadata, webhook.configuration_metadata);
  }
  // The second configuration is written even if the first fails, since both need the current
  // caBundle.
  const Result<> first =
      co_await apply_configuration(client, "ValidatingWebhookConfiguration", options.name,
                                   Value::take_array(validating), validating_metadata);
  const Result<> second =
      co_await apply_configuration(client, "MutatingWebhookConfiguration", options.name,
                                   Value::take_array(mutating), mutating_metadata);
  co_return first ? second : first;
}

}  // namespace keelson
