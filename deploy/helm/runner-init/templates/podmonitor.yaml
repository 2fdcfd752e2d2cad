{{- if .Values.podMonitor.enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ quote .Release.Name }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- merge (include "runner-init.labels" . | fromYaml) .Values.podMonitor.labels | toYaml | nindent 4 }}
spec:
  {{- /* The alert rules select job="runner-init". */}}
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      {{- include "runner-init.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: health
      interval: {{ .Values.podMonitor.interval }}
{{- end }}
