{{- if .Values.podMonitor.enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
{{ include "runner-fleet.metadata" (list . "runner-fleet" .Values.podMonitor.labels) }}
spec:
  {{- /* The alert rules select job="runner-fleet". */}}
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      {{- include "runner-fleet.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: health
      interval: {{ .Values.podMonitor.interval }}
{{- end }}
