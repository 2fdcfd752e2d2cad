{{- if .Values.prometheusRule.enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "runner-fleet.metadata" (list . "runner-fleet" .Values.prometheusRule.labels) }}
spec:
  {{- /* Each namespace's rules see only its own fleet, so that no alert fires twice. */}}
  {{- $own := printf `job="runner-fleet", namespace=%q` .Release.Namespace }}
  {{- .Files.Get "files/alerts.yaml" | replace `job="runner-fleet"` $own | fromYaml | toYaml | nindent 2 }}
{{- end }}
