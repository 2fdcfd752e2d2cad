{{- define "runner-init.selector" -}}
app.kubernetes.io/name: runner-init
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "runner-init.labels" -}}
{{ include "runner-init.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end }}

{{/* Not empty when the runner must run from a volume: to be writable, or for Docker to see its files. */}}
{{- define "runner-init.homeOnVolume" -}}
{{- if or .Values.readOnlyRootFilesystem .Values.docker.enabled }}true{{ end }}
{{- end }}

{{/* Not empty when the pods call runner-fleet. An upgrade with --reuse-values may have no such key. */}}
{{- define "runner-init.hasFleet" -}}
{{- if (.Values.fleet).enabled }}true{{ end }}
{{- end }}

{{/* Refuses values that the schema could only refuse without saying why. */}}
{{- define "runner-init.validate" -}}
{{- $chosen := not (kindIs "invalid" .Values.jobsPerContainer) }}
{{- if and .Values.ephemeral (not $chosen) }}
  {{- fail (print "ephemeral needs jobsPerContainer. "
    "1 gives each job a fresh container, but the kubelet waits up to 5 minutes before each restart. "
    "A larger number, or 0 for no limit, has no wait, but jobs share the container outside the work folder.") }}
{{- end }}
{{- if and $chosen (not .Values.ephemeral) }}
  {{- fail "jobsPerContainer needs ephemeral: true" }}
{{- end }}
{{- $own := include "runner-init.env" . | fromYamlArray }}
{{- range $extra := .Values.env }}
  {{- range $own }}
    {{- if eq .name $extra.name }}
      {{- fail (printf "env must not set %s, which the chart sets from its other values" .name) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- end }}
