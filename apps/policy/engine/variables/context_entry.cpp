#include "apps/policy/engine/variables/context_entry.h"

#include "apps/policy/engine/image_lookup.h"
#include "apps/policy/engine/image_reference.h"
#include "apps/policy/engine/variables/url_text.h"
#include "apps/policy/engine/variables/variables.h"

namespace keelson::policy {
namespace {

Value call_body(const Value& data) {
  Value body;
  for (const Value& pair : data.items()) body = body.with(pair["key"].as_string(), pair["value"]);
  return body;
}

}  // namespace

Result<ContextEntry> ContextEntry::compile(const Field& entry) {
  if (entry.value().size() != 2) {
    return entry.fault(
        "needs one of variable, configMap, apiCall, globalReference and imageRegistry");
  }
  ContextEntry compiled;
  compiled.name_ = entry["name"].text();
  Field body = entry["variable"];
  for (const auto& [key, source] : {std::pair("configMap", Cluster::Source::config_map),
                                    std::pair("apiCall", Cluster::Source::api_call),
                                    std::pair("globalReference", Cluster::Source::global_entry),
                                    std::pair("imageRegistry", Cluster::Source::registry)}) {
    if (!entry[key]) continue;
    body = entry[key];
    compiled.source_ = source;
  }
  const Field url = body["service"] ? body["service"]["url"] : body["urlPath"];
  if (entry["apiCall"] && !url) return body.fault("needs urlPath or service");
  Value input = body["value"].value();
  if (compiled.source_) {
    input = body.value().without("jmesPath").without("default").without("urlPath");
  }
  compiled.has_input_ = !input.is_null();
  KEELSON_TRY(compiled.input_, body.blame(Template::compile(input)));
  KEELSON_TRY(compiled.url_, url.blame(Text::compile(url.text())));
  KEELSON_TRY(compiled.path_, body["jmesPath"].blame(JmesPath::compile(body["jmesPath"].text())));
  KEELSON_TRY(compiled.default_, body["default"].blame(Template::compile(body["default"].value())));
  return compiled;
}

Result<Value> ContextEntry::load(Variables& variables) const {
  const auto loader = [&] {
    if (!source_) return &ContextEntry::load_variable;
    if (source_ == Cluster::Source::config_map) return &ContextEntry::load_config_map;
    if (source_ == Cluster::Source::api_call) return &ContextEntry::load_api_call;
    if (source_ == Cluster::Source::registry) return &ContextEntry::load_image;
    return &ContextEntry::load_global_entry;
  }();
  Result<Value> value = (this->*loader)(variables);
  if (value) return value;
  // Refusals quote these words, and so tools may know Kyverno's.
  if (source_ == Cluster::Source::global_entry &&
      variables.evaluation().environment().kyverno_compat) {
    const bool is_missing = value.error().reason() == "NotFound" && value.error().code() == 0;
    const std::string_view name = input_.constant()["name"].as_string();
    const Error cause = is_missing
                            ? fail("failed to fetch entry key={}", name.substr(0, name.find('.')))
                            : value.error();
    return cause.within("failed to marshal APICall data for context entry " + name_);
  }
  return value.error().within("failed to load context entry " + name_);
}

std::optional<Text::Pieces> ContextEntry::trace(std::string_view wanted,
                                                Variables& variables) const {
  if (auto pieces = default_.trace(wanted, variables)) return pieces;
  if (source_) return std::nullopt;
  return has_input_ ? input_.trace(wanted, variables) : path_.trace(wanted, variables);
}

Result<Value> ContextEntry::load_variable(Variables& variables) const {
  KEELSON_TRY(Value fallback, default_.render(variables));
  KEELSON_TRY(const Value input, input_.render(variables));
  Result<Value> value = input;
  if (!path_.is_empty()) {
    const auto expression = path_.expression(variables);
    // The default covers a query that fails or is refused, but not a variable within it.
    const std::string_view reason = expression ? "" : expression.error().reason();
    if (!expression && reason != jmespath::kSyntaxError && reason != kUnsafeText) {
      return expression.error();
    }
    value = expression ? variables.query(*expression, has_input_ ? &input : nullptr)
                       : expression.error();
  }
  if (value && !value->is_null()) return value;
  if (!fallback.is_null()) return fallback;
  return value ? fail("it evaluated to nil") : value.error();
}

Result<Value> ContextEntry::load_config_map(Variables& variables) const {
  KEELSON_TRY(const Value reference, input_.render(variables));
  std::string_view ns = reference["namespace"].as_string();
  if (ns.empty()) ns = variables.evaluation().policy().ns;
  if (ns.empty()) ns = "default";
  Cluster& cluster = variables.evaluation().cluster();
  KEELSON_TRY(const Value found, cluster.get("v1", "ConfigMap", ns, reference["name"].as_string()));
  return Value::map({{"data", found["data"]}, {"metadata", found["metadata"]}});
}

Result<Value> ContextEntry::load_api_call(Variables& variables) const {
  KEELSON_TRY(const Value fields, input_.render(variables));
  ApiCall call{.body = call_body(fields["data"]), .service = fields["service"]};
  if (fields["method"].is_string()) call.method = fields["method"].as_string();
  const Result<std::string> url = render_url(url_, !call.service.is_null(), variables);
  // The default covers a call that fails or is refused, but not a variable that is missing.
  if (!url && url.error().reason() != kUnsafeText) return url.error();
  call.url = url.value_or("");
  variables.count_foreign_read();
  const Result<Value> answer = url ? variables.evaluation().cluster().call(call) : url.error();
  if (answer) return path_.search(*answer, variables);
  KEELSON_TRY(Value fallback, default_.render(variables));
  if (fallback.is_null()) return answer.error();
  return fallback;
}

Result<Value> ContextEntry::load_global_entry(Variables& variables) const {
  KEELSON_TRY(const Value reference, input_.render(variables));
  variables.count_foreign_read();
  KEELSON_TRY(const Value data,
              variables.evaluation().cluster().global_entry(reference["name"].as_string()));
  return path_.search(data, variables);
}

Result<Value> ContextEntry::load_image(Variables& variables) const {
  KEELSON_TRY(const Value fields, input_.render(variables));
  const std::string image(fields["reference"].as_string());
  if (image.empty()) return fail("the image reference must be a string");
  variables.count_foreign_read();
  const Result<ImageAnswer> answer =
      ImageLookup(variables.evaluation())
          .ask({.want = ImageQuery::Want::metadata,
                .image = image,
                .credentials = credentials_of(fields["imageRegistryCredentials"])});
  if (!answer) return answer.error().within("failed to fetch image descriptor: " + image);
  const Value& data = answer->metadata;
  // Unlike CEL's, it has no tag.
  const std::string resolved =
      fmt::format("{}/{}@{}", data["registry"].as_string(), data["repository"].as_string(),
                  data["digest"].as_string());
  // Also unlike CEL's, it keeps a tag that stands before a digest.
  const ImageReference parts = parse_image_reference(image).value_or(ImageReference());
  const Value identifier = parts.tag.empty() || parts.digest.empty()
                               ? data["identifier"]
                               : Value(fmt::format("{}@{}", parts.tag, parts.digest));
  return path_.search(Value::map({{"image", data["image"]},
                                  {"resolvedImage", resolved},
                                  {"registry", data["registry"]},
                                  {"repository", data["repository"]},
                                  {"identifier", identifier},
                                  {"manifestList", data["imageIndex"]},
                                  {"manifest", data["manifest"]},
                                  {"configData", data["config"]}}),
                      variables);
}

}  // namespace keelson::policy
