#include "apps/policy/serve/state/field_descriptions.h"

#include <fmt/format.h>

#include <string>

namespace keelson::policy::serve {
namespace {

// A line is a field's name and its description. "parent.field" wins over "field".
constexpr std::string_view kFieldDescriptions = R"(
ClusterPolicy Rules that validate, mutate or generate objects in the whole cluster.
Policy Rules that validate, mutate or generate objects in one namespace.
ValidatingPolicy CEL expressions that objects must satisfy.
MutatingPolicy Changes to objects, written in CEL.
GeneratingPolicy Objects that are made when others are written, in CEL.
DeletingPolicy Deletes the objects that match CEL conditions, on a schedule.
ImageValidatingPolicy Checks of the signatures and attestations of images.
ClusterCleanupPolicy Deletes matching objects in the whole cluster, on a schedule.
CleanupPolicy Deletes matching objects in one namespace, on a schedule.
PolicyException Exempts some objects from some policies.
GlobalContextEntry Data that is kept current, for any policy to read.
PolicyReport The results of policies for one object in a namespace.
ClusterPolicyReport The results of policies for one cluster-scoped object.
Report The results of policies for one object in a namespace.
ClusterReport The results of policies for one cluster-scoped object.
spec What its author asks for. keelson checks it when it is written.
status What keelson has found.

rules They run in order. Each has one of validate, mutate, generate and verifyImages.
rules.name Names the rule in reports and exceptions. It is unique in its policy.
applyRules With One, it stops after the first rule that applies.
admission Whether it runs on admission requests. The default is true.
background Whether scans of stored objects use it. The default is true.
emitWarning Also returns audited failures and mutations as warnings.
failurePolicy Whether an error, or keelson being down, refuses the request.
validationFailureAction The failureAction of rules that name none.
validationFailureActionOverrides The failureActionOverrides of rules that name none.
schemaValidation Has no effect.
webhookTimeoutSeconds An earlier name of webhookConfiguration.timeoutSeconds.
webhookConfiguration How the API server calls keelson for this policy.
timeoutSeconds How long the API server waits, from 1 to 30. The default is 10.
useServerSideApply Writes with server-side apply, so that other programs' fields stay.
mutateExistingOnPolicyUpdate Also mutates the targets of existing triggers.
generateExistingOnPolicyUpdate An earlier name of generateExisting.
generateExisting Also generates for triggers that are older than the rule.
action The failure action in these namespaces.
match The requests and objects that it applies to.
exclude Those that it leaves out, although they match.
any At least one of these must hold.
all Each of these must hold.
resources Selects by what the object is.
kinds Such as Pod, apps/v1/Deployment or Pod/exec. Wildcards are allowed.
name The name.
resources.name An earlier form of names.
names The objects' names. Wildcards are allowed.
namespace The namespace.
namespaces The namespaces' names. Wildcards are allowed.
annotations Annotations that the object must have.
selector Selects by the object's labels.
objectSelector Selects by the object's labels.
namespaceSelector Selects by the labels of the object's namespace.
matchLabels Labels that must have these values.
matchExpressions Requirements, each with a key, an operator and values.
operations What the request does.
roles Roles of the requester, as namespace:name.
clusterRoles ClusterRoles of the requester.
subjects Users, groups or ServiceAccounts that make the request.
apiGroup The API group.
apiVersion Such as v1 or apps/v1.
kind The kind.
uid The object's UID.
context Further variables, each from one source.
context.name The name of the variable.
variable A value, or an expression's result.
variable.value Any value. It may hold variables.
jmesPath An expression whose result is used.
default Used when there is no value, or the lookup fails.
configMap Reads a ConfigMap.
apiCall Calls the API server or a service.
urlPath A path on the API server, with its query.
method The HTTP method. The default is GET.
apiCall.data The fields of a POST's body, each with a key and a value.
service A service to call in place of the API server. See --allow-service-hosts.
url The service's URL.
caBundle The certificates that sign the service's, as PEM.
headers HTTP headers, each with a key and a value.
globalReference Reads a GlobalContextEntry.
globalReference.name The entry, or entry.projection.
imageRegistry Reads what a registry tells of an image.
preconditions Unless these hold, it is skipped.
celPreconditions CEL conditions. Unless they hold, validate.cel is skipped.
conditions What must hold.
key The left operand.
operator Such as Equals, AnyIn or GreaterThan.
value The right operand.
message What a failure says.
validate Checks the object.
failureAction Whether a failure refuses the request, or is only reported.
failureActionOverrides Other failure actions for some namespaces.
allowExistingViolations Allows updates to an object that already fails. The default is true.
pattern The object must look like this.
anyPattern The object must look like one of these.
deny Fails when its conditions hold, or if it has none.
foreach Repeats for each element of a list.
foreach.foreach A loop within this one, with the same fields.
list An expression that gives the list.
elementScope Whether patterns describe the element, and not the whole object.
order In which direction the list is walked.
podSecurity Checks Pods by the Pod Security Standards.
spec.podSecurity The Pod Security controls that are waived, in place of the whole rule.
level The standard.
podSecurity.version A release of Kubernetes, such as v1.34, or latest.
podSecurity.exclude Controls that are waived.
controlName Such as Capabilities or Host Ports.
images The images that this is for.
restrictedField The one field that is waived.
values The values that the field may have.
cel Checks the object with CEL.
expressions Each must be true.
cel.generate Whether a ValidatingAdmissionPolicy is made from the rule.
paramKind The kind of the objects that expressions read as params.
paramRef Which of those objects are read.
parameterNotFoundAction What happens when there is none.
assert A tree of assertions about the object.
manifests Checks the signature of a manifest.
mutate Changes the object, or with targets other objects.
targets Existing objects to change when the rule's trigger is written.
patchStrategicMerge Merged into the object. Its keys may have anchors.
patchesJson6902 A JSON patch, as a string of YAML.
generate Makes other objects.
synchronize Keeps what it generates in step with its trigger and source.
orphanDownstreamOnPolicyDelete What it generated stays when the policy is deleted.
data The content of the generated object.
clone The object to copy.
cloneList Several objects to copy.
verifyImages Checks of the signatures and attestations of images.
imageExtractors Where other kinds than Pods name images.
reportProperties Added to the rule's results in reports.
skipBackgroundRequests keelson's own writes do not trigger it. The default is true.
exceptions The rules that are skipped.
policyName The policy, as name or namespace/name.
ruleNames Its rules, with autogen's. Wildcards are allowed.

matchConstraints The requests and objects that it applies to.
resourceRules One of these must match.
excludeResourceRules None of these may match.
matchPolicy Whether requests through other versions of a resource match too.
apiGroups The API groups. The core group is the empty string.
apiVersions The API versions.
resourceRules.resources Plurals, such as pods or pods/exec.
excludeResourceRules.resources Plurals, such as pods or pods/exec.
resourceNames The objects' names. Without any, all match.
scope Whether objects are in a namespace.
matchConditions Unless all of these are true, it is skipped.
expression A CEL expression.
variables Named expressions, which others read as variables.NAME.
validations Each must be true.
messageExpression A CEL expression that gives the message.
reason The reason in a refusal, such as Forbidden or Invalid.
auditAnnotations Added to its results in reports.
auditAnnotations.key The name of the property.
valueExpression A CEL expression that gives its value.
validationActions What a failure leads to. The default is Deny.
evaluation When it runs.
mode Whether it reads Kubernetes objects, or any JSON.
enabled Turns this on or off.
autogen What is derived from this policy.
podControllers Extends a policy for Pods to their controllers.
controllers Plurals, such as deployments. The default is all.
validatingAdmissionPolicy Makes a ValidatingAdmissionPolicy from it.
mutatingAdmissionPolicy Makes a MutatingAdmissionPolicy from it.
mutations The changes, in order.
patchType Which of the two other fields is used.
applyConfiguration An Object that is merged as by server-side apply.
jsonPatch A list of JSONPatch operations.
reinvocationPolicy Whether it runs again after later mutations.
mutateExisting Also mutates objects that are already stored.
targetMatchConstraints Existing objects to change, in place of the request's.
targetMatchConditions A target is changed only if all of these are true.
template The objects to make, as YAML.
template.value The YAML, with one or more documents.
interpolate Whether the CEL expressions in it are evaluated.
schedule When it runs, in cron's form.
deletionPropagationPolicy What happens to the dependents of a deleted object.
policyRefs The policies that it exempts from.
spec.images In an exception, what policies read as exceptions.allowedImages. In a policy, more lists of images.
allowedValues What the policies read as exceptions.allowedValues.
reportResult The result of an exempted object. The default is skip.
expiresAt When it stops counting.
properties Further facts, as keys and values.
evaluationMode Whether it is for Kubernetes objects, or any JSON.

imageReferences Wildcards for the images that are verified.
skipImageReferences Wildcards for those of them that are let in unverified.
matchImageReferences The images that it applies to. Without any, all match.
glob A pattern such as ghcr.io/team/*.
image The old form of imageReferences.
verifyImages.type The format of the signatures. The default is Cosign.
verifyImages.key The old form of an attestor with keys.
verifyImages.annotations What a signature must be annotated with.
entries.annotations What a signature must be annotated with.
cosign.annotations What a signature must be annotated with.
validationConfigurations What is asked of every image that matches.
mutateDigest Adds its digest to an image that has none. The default is true.
verifyDigest Each image must have a digest. The default is true.
required Each image must have been verified. The default is true.
useCache A recent verification of the same digest counts. The default is true.
repository Where the signatures are, if not beside the image.
manifests.repository Not supported.
cosignOCI11 Signatures may also be referrers of the image.
imageRegistryCredentials How to log in to the registry.
credentials How to log in to the registry.
allowInsecureRegistry The registry may use plain HTTP.
providers Whose logins are tried.
secrets The names of pull Secrets.
PullSecrets Pull Secrets for the signatures' repository.
reference The image.
attestors Who must have signed.
count How many of the entries must hold. The default is all.
entries The signers.
attestor A further set, which counts as one entry.
cosign A signer who uses cosign.
notary A signer who uses Notary.
keys A signer with a key.
cosign.key A signer with a key.
publicKeys Public keys in PEM, or k8s://NAMESPACE/NAME. Each is an entry.
key.data A public key in PEM.
kms Only k8s://NAMESPACE/NAME, for a Secret with cosign.pub.
secret A Secret that has the key in cosign.pub.
signatureAlgorithm The hash that is signed. The default is sha256.
hashAlgorithm The hash that is signed. The default is sha256.
certificates A signer with a certificate.
certificate A signer with a certificate.
cert A certificate in PEM.
certChain The authorities that it must chain to, in PEM.
certs The authorities that are trusted, in PEM.
tsaCerts The timestamp authorities that are trusted, in PEM.
tsaCertChain The chain of a timestamp authority, in PEM.
cert.value The text itself.
certChain.value The text itself.
certs.value The text itself.
tsaCerts.value The text itself.
trustedRoot.value The text itself.
keyless A signer with a short-lived certificate from Fulcio.
identities One of these must match the certificate.
subject Whom the certificate must name.
subjectRegExp A regular expression for the subject. It is not anchored.
subjectExpression A CEL expression that gives subjectRegExp.
issuer The OIDC issuer that the certificate must name.
issuerRegExp A regular expression for the issuer. It is not anchored.
roots The authorities that stand in for Fulcio, in PEM.
additionalExtensions What else the certificate must say, such as githubWorkflowRepository.
rekor The transparency log.
rekor.url Where Rekor is.
ctlog.url Where Rekor is.
ctlog The logs and timestamps that vouch for a signature.
pubkey The log's public key, in PEM.
rekorPubKey Rekor's public key, in PEM.
ctLogPubKey The certificate log's public key, in PEM.
ignoreTlog The signature need not be in the transparency log.
insecureIgnoreTlog The signature need not be in the transparency log.
ignoreSCT The certificate need not be in the certificate log.
insecureIgnoreSCT The certificate need not be in the certificate log.
cosign.source Where the signatures are.
tagPrefix What the tags of signatures begin with.
trustedRoot A trusted_root.json, in place of TUF's.
tuf The TUF repository that has the trusted root.
mirror Its URL.
root Its first root.json.
root.data The file, in base64.
root.path Not supported.
attestations Signed statements about the image.
attestations.type The statement's predicateType, or for Notary an artifactType.
attestations.conditions Every such statement must meet these. They read its predicate's fields.
predicateType The old name of type.
intoto An in-toto statement, which cosign signs.
intoto.type Its predicateType.
referrer An artifact that refers to the image, which Notary signs.
referrer.type Its artifactType.
annotationDomain The prefix of the signature's annotations. The default is cosign.sigstore.dev.
ignoreFields What may differ from the signed manifest.
fields Paths with dots, such as spec.replicas.
objects The objects for which they may differ. Without any, all.
dryRun Not supported.
enable Must be false.

kubernetesResource Objects that are kept current by a watch.
group The API group.
version The API version.
resource The plural, such as deployments.
refreshInterval How often the call is repeated. The default is 10m.
retryLimit Has no effect: a failed call is repeated until it succeeds.
projections Parts of the data, which policies read as entry.projection.

status.conditions Ready tells whether it works, and if not, why.
conditionStatus Whether it is ready, with the conditions that decide that.
status.autogen The rules that were derived for the controllers of Pods.
rulecount How many rules it has of each type.
generated Whether one of Kubernetes' own admission policies was made from it.
validatingadmissionpolicy Whether a ValidatingAdmissionPolicy was made from it.
lastExecutionTime When it last ran.
lastRefreshTime When its call last succeeded.
.scope The object that the results are about.
summary How many results there are of each outcome.
results One for each rule that applied.
policy The policy, as name or namespace/name.
rule The rule.
result The outcome.
results.message What the rule said.
source The kind of policy that it came from.
scored Whether a failure counts as one, and not as a warning.
category From the policy's annotation policies.kyverno.io/category.
severity From the policy's annotation policies.kyverno.io/severity.
timestamp When it was written.
)";

}  // namespace

std::string_view field_description(std::string_view parent, std::string_view field) {
  for (const std::string& key :
       {fmt::format("\n{}.{} ", parent, field), fmt::format("\n{} ", field)}) {
    const std::size_t at = kFieldDescriptions.find(key);
    if (at == std::string_view::npos) continue;
    const std::string_view rest = kFieldDescriptions.substr(at + key.size());
    return rest.substr(0, rest.find('\n'));
  }
  return {};
}

}  // namespace keelson::policy::serve
