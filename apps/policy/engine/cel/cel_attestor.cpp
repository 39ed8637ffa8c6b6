#include "apps/policy/engine/cel/cel_attestor.h"

#include "keelson/base/text.h"
#include "keelson/expr/regex.h"

#include "apps/policy/engine/image_lookup.h"

namespace keelson::policy {

// From {value} or {expression}.
Result<> CelAttestor::take(const CelCompiler& compiler, const Field& source,
                           std::string Attestor::* field) {
  if (!source) return {};
  fixed_.*field = source["value"].text();
  if (source["expression"].text().empty()) {
    return (fixed_.*field).empty() ? source.fault("needs a value or an expression") : Result<>();
  }
  KEELSON_TRY(cel::Program program, compiler.compile(source["expression"]));
  computed_.push_back({.field = field, .program = std::move(program)});
  return {};
}

Result<> CelAttestor::compile_keyless(const CelCompiler& compiler, const Field& keyless) {
  if (keyless["identities"].value().size() == 0) return keyless["identities"].fault("is required");
  for (const Field& identity : keyless["identities"].items()) {
    for (const std::string_view name : {"subjectRegExp", "issuerRegExp"}) {
      KEELSON_CHECK(identity[name].blame(expr::Regex::compile(identity[name].text())));
    }
    if (const Field expression = identity["subjectExpression"]; !expression.text().empty()) {
      if (identity["subjectRegExp"]) return expression.fault("cannot be used with subjectRegExp");
      KEELSON_TRY(cel::Program program, compiler.compile(expression));
      computed_.push_back({.identity = fixed_.identities.size(), .program = std::move(program)});
    }
    fixed_.identities.push_back({identity["subject"].text(), identity["subjectRegExp"].text(),
                                 identity["issuer"].text(), identity["issuerRegExp"].text()});
  }
  fixed_.roots = keyless["roots"].text();
  fixed_.extensions = texts_by_key(keyless["additionalExtensions"].value());
  return {};
}

Result<> CelAttestor::compile_signer(const CelCompiler& compiler, const Field& cosign) {
  const Field key = cosign["key"];
  const Field certificate = cosign["certificate"];
  if ((key ? 1 : 0) + (certificate ? 1 : 0) + (cosign["keyless"] ? 1 : 0) != 1) {
    return cosign.fault("needs exactly one of key, keyless and certificate");
  }
  if (cosign["keyless"]) return compile_keyless(compiler, cosign["keyless"]);
  if (certificate) {
    if (!certificate["cert"] && !certificate["certChain"]) {
      return certificate.fault("needs cert or certChain");
    }
    KEELSON_CHECK(take(compiler, certificate["cert"], &Attestor::certificate));
    return take(compiler, certificate["certChain"], &Attestor::chain);
  }
  KEELSON_CHECK(check_key(key["data"]));
  KEELSON_CHECK(check_key(key["kms"]));
  fixed_.hash = key["hashAlgorithm"].text();
  const Value text = key[key["data"].text().empty() ? "kms" : "data"].value();
  return take(compiler, key.holding(key.value().with("value", text)), &Attestor::key);
}

Result<> CelAttestor::compile_trust(const CelCompiler& compiler, const Field& cosign) {
  const Field log = cosign["ctlog"];
  fixed_.rekor_url = log["url"].text();
  fixed_.rekor_key = log["rekorPubKey"].text();
  fixed_.ct_log_key = log["ctLogPubKey"].text();
  fixed_.tsa_chain = log["tsaCertChain"].text();
  fixed_.ignores_log = log["insecureIgnoreTlog"].value().as_bool();
  fixed_.ignores_sct = log["insecureIgnoreSCT"].value().as_bool();
  const Field root = cosign["tuf"]["root"];
  if (!root["path"].text().empty()) {
    return root["path"].fault("is not supported: give the root in `data`", kUnsupported);
  }
  fixed_.tuf_mirror = cosign["tuf"]["mirror"].text();
  KEELSON_TRY(fixed_.tuf_root, root["data"].blame(decode_base64(root["data"].text())));
  return take(compiler, cosign["trustedRoot"], &Attestor::trusted_root);
}

Result<CelAttestor> CelAttestor::compile(const CelCompiler& compiler, const Field& written) {
  CelAttestor made;
  made.name_ = written["name"].text();
  const Field cosign = written["cosign"];
  const Field notary = written["notary"];
  if (!cosign == !notary) return written.fault("needs exactly one of cosign and notary");
  if (notary) {
    made.fixed_.format = Attestor::Format::notary;
    KEELSON_CHECK(made.take(compiler, notary["certs"], &Attestor::certificate));
    KEELSON_CHECK(made.take(compiler, notary["tsaCerts"], &Attestor::tsa_chain));
    return made;
  }
  made.fixed_.format = Attestor::Format::cosign_or_bundle;
  made.fixed_.annotations = texts_by_key(cosign["annotations"].value());
  made.fixed_.repository = cosign["source"]["repository"].text();
  made.fixed_.tag_prefix = cosign["source"]["tagPrefix"].text();
  for (const Field& secret : cosign["source"]["PullSecrets"].items()) {
    made.secrets_.push_back(secret["name"].text());
  }
  KEELSON_CHECK(made.compile_signer(compiler, cosign));
  KEELSON_CHECK(made.compile_trust(compiler, cosign));
  return made;
}

Result<> CelAttestor::fill(ImageQuery& query, CelScope& scope) const {
  Attestor& attestor = query.attestor = fixed_;
  for (const Computed& one : computed_) {
    const Result<Value> text = scope.evaluate_json(one.program);
    if (!text) return text.error().within("failed to evaluate compiled attestor: " + name_);
    // An empty field would accept any signer.
    if (text->as_string().empty()) {
      return fail("an expression of the attestor {} gives no text", name_);
    }
    (one.field != nullptr ? attestor.*one.field
                          : attestor.identities[one.identity].subject_regexp) = text->as_string();
  }
  std::ranges::copy(secrets_, std::back_inserter(query.credentials.secrets));
  return {};
}

}  // namespace keelson::policy
