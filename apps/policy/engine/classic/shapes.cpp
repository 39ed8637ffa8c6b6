#include "apps/policy/engine/classic/shapes.h"

#include <array>

namespace keelson::policy {
namespace {

constexpr auto kClassicShapes = std::to_array<Shape>({
    {"document", "apiVersion:text! kind:text! metadata:map! status:any"},
    {"policy", "+document spec:spec!"},
    {"spec",
     "rules:[rule] applyRules:All|One admission:flag background:flag emitWarning:flag "
     "failurePolicy:Fail|Ignore validationFailureAction:Audit|Enforce|audit|enforce "
     "validationFailureActionOverrides:[override] schemaValidation:flag "
     "webhookTimeoutSeconds:number webhookConfiguration:webhook useServerSideApply:flag "
     "mutateExistingOnPolicyUpdate:flag generateExistingOnPolicyUpdate:flag generateExisting:flag"},
    {"webhook", "failurePolicy:Fail|Ignore timeoutSeconds:number matchConditions:[named]"},
    {"named", "name:text! expression:text!"},
    {"override", "action:Audit|Enforce|audit|enforce namespaces:[text] namespaceSelector:selector"},
    {"rule",
     "name:text! match:match! exclude:match +guard celPreconditions:any validate:validate "
     "mutate:mutate generate:generate verifyImages:[images] imageExtractors:{[extractor]} "
     "reportProperties:{text} skipBackgroundRequests:flag"},
    {"guard", "context:[entry] preconditions:[condition]/conditions"},
    // Kyverno's schema leaves conditions and nested loops open.
    {"conditions", "any:[condition] all:[condition] ..."},
    {"condition", "key:any operator:text! value:any message:text ..."},

    {"match", "any:[filter] all:[filter] +filter"},
    {"filter", "resources:resources roles:[text] clusterRoles:[text] subjects:[subject]"},
    {"subject", "kind:text! name:text! namespace:text apiGroup:text"},
    {"resources",
     "kinds:[text] name:text names:[text] namespaces:[text] annotations:{text} selector:selector "
     "namespaceSelector:selector operations:[CREATE|UPDATE|DELETE|CONNECT]"},
    {"selector", "matchLabels:{text} matchExpressions:[map]"},

    {"entry",
     "name:text! variable:variable configMap:reference apiCall:call globalReference:global "
     "imageRegistry:registry"},
    {"variable", "value:any jmesPath:text default:any"},
    {"reference", "name:text namespace:text"},
    {"call", "urlPath:text method:GET|POST data:[map] service:service jmesPath:text default:any"},
    {"service", "url:text! caBundle:text headers:[map]"},
    {"global", "name:text! jmesPath:text"},

    {"validate",
     "message:text failureAction:Audit|Enforce|audit|enforce failureActionOverrides:[override] "
     "allowExistingViolations:flag +check podSecurity:map cel:map assert:map "
     "manifests:manifests"},
    {"check", "pattern:any anyPattern:[any] deny:deny foreach:[checkEach]"},
    {"checkEach", "list:text! elementScope:flag +guard +check ..."},
    {"deny", "conditions:[condition]/conditions"},

    {"mutate", "targets:[target] mutateExistingOnPolicyUpdate:flag +patch"},
    {"patch", "patchStrategicMerge:any patchesJson6902:text foreach:[patchEach]"},
    {"patchEach", "list:text! order:Ascending|Descending +guard +patch ..."},
    {"object", "apiVersion:text kind:text namespace:text name:text uid:text"},
    {"target", "+object selector:selector +guard"},

    {"generate",
     "generateExisting:flag synchronize:flag orphanDownstreamOnPolicyDelete:flag +recipe "
     "foreach:[recipeEach]"},
    {"recipe", "+object data:any clone:reference cloneList:cloneList"},
    {"recipeEach", "list:text! +guard +recipe"},
    {"cloneList", "namespace:text kinds:[text] selector:selector"},

    {"images",
     "imageReferences:[text] skipImageReferences:[text] type:Cosign|SigstoreBundle|Notary "
     "failureAction:Audit|Enforce|audit|enforce attestors:[attestorSet] attestations:[attestation] "
     "validate:imageValidate mutateDigest:flag verifyDigest:flag required:flag useCache:flag "
     "repository:text cosignOCI11:flag imageRegistryCredentials:credentials annotations:{text} "
     "image:text key:text roots:text subject:text issuer:text additionalExtensions:{text}"},
    {"extractor", "path:text! value:text name:text key:text jmesPath:text"},
    {"attestation",
     "name:text type:text predicateType:text attestors:[attestorSet] "
     "conditions:[closedConditions]"},
    {"imageValidate", "message:text deny:deny"},
    {"attestorSet", "count:number entries:[attestor]"},
    {"attestor",
     "keys:keys certificates:certificates keyless:keyless attestor:attestorSet annotations:{text} "
     "repository:text +hash"},
    {"hash", "signatureAlgorithm:sha224|sha256|sha384|sha512"},
    {"keys", "publicKeys:text kms:text secret:secret +hash +logs"},
    {"secret", "name:text! namespace:text!"},
    {"certificates", "cert:text certChain:text +logs"},
    {"keyless",
     "issuer:text issuerRegExp:text subject:text subjectRegExp:text roots:text "
     "additionalExtensions:{text} +logs"},
    {"logs", "rekor:rekor ctlog:ctlog"},
    {"rekor", "url:text pubkey:text ignoreTlog:flag"},
    {"ctlog", "pubkey:text ignoreSCT:flag tsaCertChain:text"},
    {"credentials",
     "allowInsecureRegistry:flag providers:[default|amazon|azure|google|github] secrets:[text]"},
    {"registry", "reference:text! jmesPath:text imageRegistryCredentials:credentials"},
    {"manifests",
     "attestors:[attestorSet] annotationDomain:text ignoreFields:[ignored] dryRun:dryRun "
     "repository:text"},
    {"ignored", "fields:[text] objects:[ignoredObject]"},
    {"ignoredObject", "group:text version:text kind:text name:text namespace:text"},
    {"dryRun", "enable:flag namespace:text"},

    {"cleanup", "+document spec:cleanupSpec!"},
    {"cleanupSpec",
     "schedule:text! match:exceptionMatch! exclude:exceptionMatch context:[entry] "
     "conditions:closedConditions deletionPropagationPolicy:Foreground|Background|Orphan"},
    // A misspelt `all` would leave no conditions, and everything would be deleted or accepted.
    {"closedConditions", "any:[condition] all:[condition]"},

    {"exception", "+document spec:exceptionSpec!"},
    {"exceptionSpec",
     "exceptions:[excepted]! match:exceptionMatch! conditions:conditions podSecurity:[map] "
     "background:flag"},
    {"exceptionMatch", "any:[filter] all:[filter]"},
    {"excepted", "policyName:text! ruleNames:[text]!"},
});

}  // namespace

std::span<const Shape> classic_shapes() { return kClassicShapes; }

}  // namespace keelson::policy
