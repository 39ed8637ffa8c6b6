{{- /*
files/crds.yaml is what `keelson policy crds` prints. It is not in crds/, which Helm would install
whichever programs are enabled, and would never upgrade.

Without a cluster to ask, as under `helm template`, every lookup finds nothing. With kyvernoCompat the
cluster is taken to have Kyverno's CRDs then, and keelson's are not rendered over them.
*/}}
{{- $may_be_kyvernos := and .Values.policy.enabled .Values.policy.kyvernoCompat (not (lookup "v1" "Namespace" "" "default")) }}
{{- if and .Values.policy.enabled .Values.policy.installCRDs (not $may_be_kyvernos) }}
{{- range rest (splitList "---\n" (.Files.Get "files/crds.yaml" | replace "\r" "")) }}
{{- $crd := fromYaml . }}
{{- $existing := lookup $crd.apiVersion $crd.kind "" $crd.metadata.name }}
{{- $owner := list (dig "metadata" "annotations" "meta.helm.sh/release-namespace" "" $existing) (dig "metadata" "annotations" "meta.helm.sh/release-name" "" $existing) }}
{{- if or (not $existing) (deepEqual $owner (list $.Release.Namespace $.Release.Name)) }}
{{- /* Deleting a definition would delete every policy of its kind. */}}
{{- $_ := set $crd.metadata "annotations" (merge (dict "helm.sh/resource-policy" "keep") ($crd.metadata.annotations | default dict)) }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
{{- end }}
