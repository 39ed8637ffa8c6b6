#include "apps/policy/engine/cel/cel_shapes.h"

#include <array>

namespace keelson::policy {
namespace {

constexpr auto kCelShapes = std::to_array<Shape>({
    {"document", "apiVersion:text! kind:text! metadata:map! status:any"},
    {"named", "name:text expression:text!"},
    {"variable", "name:text! expression:text!"},
    {"expression", "expression:text!"},
    {"switch", "enabled:flag"},
    {"match",
     "resourceRules:[rule] excludeResourceRules:[rule] matchPolicy:Exact|Equivalent "
     "namespaceSelector:selector objectSelector:selector"},
    {"rule",
     "apiGroups:[text] apiVersions:[text] resources:[text] resourceNames:[text] "
     "operations:[CREATE|UPDATE|DELETE|CONNECT|*] scope:Cluster|Namespaced|*"},
    {"selector", "matchLabels:{text} matchExpressions:[map]"},
    {"common", "matchConstraints:match matchConditions:[named] variables:[variable]"},
    {"validation", "expression:text! message:text messageExpression:text reason:text"},
    {"annotation", "key:text! valueExpression:text!"},
    {"validating",
     "+common failurePolicy:Fail|Ignore validations:[validation] auditAnnotations:[annotation]"},
    {"mutation",
     "patchType:ApplyConfiguration|JSONPatch! applyConfiguration:expression jsonPatch:expression"},
    {"mutating",
     "+common failurePolicy:Fail|Ignore mutations:[mutation] reinvocationPolicy:Never|IfNeeded"},

    {"webhook", "timeoutSeconds:number"},
    {"autogen",
     "podControllers:controllers validatingAdmissionPolicy:switch mutatingAdmissionPolicy:switch"},
    {"controllers", "controllers:[text]"},
    {"evaluation", "mode:Kubernetes|JSON admission:switch background:switch"},
    {"ValidatingPolicy", "+document spec:validatingSpec!"},
    {"validatingSpec",
     "+validating validationActions:[Deny|Audit|Warn] evaluation:evaluation autogen:autogen "
     "webhookConfiguration:webhook"},
    {"MutatingPolicy", "+document spec:mutatingSpec!"},
    {"mutatingSpec",
     "+mutating targetMatchConstraints:targets targetMatchConditions:[named] autogen:autogen "
     "evaluation:mutatingEvaluation webhookConfiguration:webhook auditAnnotations:[annotation]"},
    {"targets", "+match expression:text"},
    {"mutatingEvaluation",
     "+evaluation mutateExisting:switch skipBackgroundRequests:flag useServerSideApply:flag"},
    {"GeneratingPolicy", "+document spec:generatingSpec!"},
    {"generatingSpec",
     "+common generate:[generation]! evaluation:generatingEvaluation webhookConfiguration:webhook "
     "useServerSideApply:flag auditAnnotations:[annotation]"},
    {"generation", "expression:text template:template"},
    {"template", "value:text! interpolate:none|cel"},
    {"generatingEvaluation",
     "admission:switch generateExisting:switch synchronize:switch "
     "orphanDownstreamOnPolicyDelete:switch skipBackgroundRequests:flag"},
    {"DeletingPolicy", "+document spec:deletingSpec!"},
    {"deletingSpec",
     "matchConstraints:match conditions:[named] variables:[variable] schedule:text! "
     "deletionPropagationPolicy:Foreground|Background|Orphan"},
    {"ImageValidatingPolicy", "+document spec:imageSpec!"},
    {"imageSpec",
     "+validatingSpec validationConfigurations:imageChecks matchImageReferences:[imageMatch] "
     "credentials:credentials images:[variable] attestors:[attestor] attestations:[attestation]"},
    {"imageChecks", "mutateDigest:flag verifyDigest:flag required:flag"},
    {"imageMatch", "glob:text expression:text"},
    {"credentials",
     "allowInsecureRegistry:flag providers:[default|amazon|azure|google|github] secrets:[text]"},
    {"attestor", "name:text! cosign:cosign notary:notary"},
    {"cosign",
     "key:key keyless:keyless certificate:certificate source:source ctlog:ctlog tuf:tuf "
     "trustedRoot:computed annotations:{text}"},
    {"computed", "value:text expression:text"},
    {"key", "data:text kms:text expression:text hashAlgorithm:sha224|sha256|sha384|sha512"},
    {"keyless", "identities:[identity] roots:text additionalExtensions:{text}"},
    {"identity",
     "issuer:text issuerRegExp:text subject:text subjectRegExp:text subjectExpression:text"},
    {"certificate", "cert:computed certChain:computed"},
    {"source", "repository:text tagPrefix:text PullSecrets:[secret]"},
    {"secret", "name:text!"},
    {"ctlog",
     "url:text rekorPubKey:text ctLogPubKey:text tsaCertChain:text insecureIgnoreTlog:flag "
     "insecureIgnoreSCT:flag"},
    {"tuf", "mirror:text root:tufRoot"},
    {"tufRoot", "path:text data:text"},
    {"notary", "certs:computed! tsaCerts:computed"},
    {"attestation", "name:text! intoto:typed referrer:typed"},
    {"typed", "type:text!"},
    {"PolicyException", "+document spec:exceptionSpec!"},
    {"exceptionSpec",
     "policyRefs:[policyRef]! matchConditions:[named] images:[text] allowedValues:[text] "
     "reportResult:skip|pass expiresAt:text properties:{text} evaluationMode:text"},
    {"policyRef", "name:text! kind:text!"},

    {"paramKind", "apiVersion:text! kind:text!"},
    {"paramRef", "name:text namespace:text selector:selector parameterNotFoundAction:Allow|Deny"},
    {"ValidatingAdmissionPolicy", "+document spec:validatingAdmissionSpec!"},
    {"validatingAdmissionSpec", "+validating paramKind:paramKind"},
    {"MutatingAdmissionPolicy", "+document spec:mutatingAdmissionSpec!"},
    {"mutatingAdmissionSpec", "+mutating paramKind:paramKind"},
    {"binding", "+document spec:bindingSpec!"},
    {"bindingSpec",
     "policyName:text! matchResources:match paramRef:paramRef validationActions:[Deny|Audit|Warn]"},

    {"classic",
     "expressions:[validation] variables:[variable] auditAnnotations:[annotation] "
     "paramKind:paramKind paramRef:paramRef generate:flag"},
});

}  // namespace

std::span<const Shape> cel_shapes() { return kCelShapes; }

}  // namespace keelson::policy
