{{- if .Values.dashboard.enabled -}}
apiVersion: v1
kind: ConfigMap
{{ include "runner-fleet.metadata" (list . "runner-fleet-dashboard" .Values.dashboard.labels) }}
data:
  runner-fleet.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
