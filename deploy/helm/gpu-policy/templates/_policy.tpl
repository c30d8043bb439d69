{{- /* What has to be worked out from a policy. tests/server/test_chart.py holds it equal to `gpu-policy manifests`. */}}

{{- /* A whole number may stand for text. Helm reads it as a float, which toString would give an exponent. */}}
{{- define "gpu-policy.text" }}
  {{- kindIs "string" . | ternary . (toJson .) }}
{{- end }}

{{- /* The policy as JSON, with its lists as lists of text, and `enforces`. */}}
{{- define "gpu-policy.policy" }}
  {{- $namespace := .Release.Namespace }}
  {{- /* Without a cluster, `default` only means that no namespace was named. */}}
  {{- if or (hasPrefix "kube-" $namespace) (and (eq $namespace "default") (lookup "v1" "Namespace" "" "default")) }}
    {{- fail (printf "gpu-policy needs a namespace of its own, since the policy does not apply there. Use --namespace gpu-policy, not %s" $namespace) }}
  {{- end }}
  {{- $policy := deepCopy .Values.policy }}
  {{- $_ := set $policy "exempt" (get ($policy.exempt | default dict) "namespaces") }}
  {{- range $field := list "exempt" "gpuResources" "ignoreSources" }}
    {{- $given := get $policy $field }}
    {{- $texts := list }}
    {{- range kindIs "slice" $given | ternary $given (without (list $given) "" nil) }}
      {{- $texts = append $texts (include "gpu-policy.text" .) }}
    {{- end }}
    {{- $_ := set $policy $field $texts }}
  {{- end }}
  {{- $modes := list ($policy.mode | default "enforce") }}
  {{- range $policy.rules }}
    {{- $modes = append $modes .mode }}
  {{- end }}
  {{- $_ := set $policy "enforces" (has "enforce" $modes) }}
  {{- $_ := set $policy "checks" ($policy.checks | default dict) }}
  {{- toJson $policy }}
{{- end }}

{{- /* The policy's gpuResources and their likely misspellings, as a CEL map. See _slips in webhook/gpus/resources.py. */}}
{{- define "gpu-policy.spellings" }}
  {{- $few := le (len .gpuResources) 20 }}
  {{- $seen := dict }}
  {{- $entries := list }}
  {{- range .gpuResources }}
    {{- $domain := lower . | dir }}
    {{- $last := lower . | base }}
    {{- $dropped := list }}
    {{- $swapped := list }}
    {{- range $at, $letter := splitList "" $last }}
      {{- $before := substr 0 $at $last }}
      {{- $after := substr (add1 $at | int) -1 $last }}
      {{- if and $few (gt (len $last) 3) (regexMatch "[a-z]" $letter) }}
        {{- $dropped = append $dropped (print $domain "/" $before $after) }}
        {{- if regexMatch "^[a-z]" $after }}
          {{- $swapped = append $swapped (print $domain "/" $before (trunc 1 $after) $letter (substr 1 -1 $after)) }}
        {{- end }}
      {{- end }}
    {{- end }}
    {{- range concat (list (lower .) (print (lower .) "s")) $dropped $swapped (list (print (splitList "." $domain | first) "/" $last)) }}
      {{- if not (hasKey $seen .) }}
        {{- $_ := set $seen . true }}
        {{- $entries = append $entries (printf "'%s': 0" .) }}
      {{- end }}
    {{- end }}
  {{- end }}
  {{- printf "{%s}" (join ", " $entries) }}
{{- end }}

{{- /* The server compares this with its own policy's. See digest in webhook/install/webhooks.py. */}}
{{- define "gpu-policy.digest" }}
  {{- $entries := dict }}
  {{- range list "gpu-policy.MutatingWebhookConfiguration" "gpu-policy.ValidatingWebhookConfiguration" }}
    {{- range include . $ | fromYamlArray }}
      {{- $_ := set $entries .name (set . "clientConfig" dict) }}
    {{- end }}
  {{- end }}
  {{- toRawJson $entries | sha256sum | trunc 12 }}
{{- end }}
