{{/* The metadata of KEDA's github-runner trigger. */}}
{{- define "runner-init.trigger" -}}
{{- $url := trim .Values.url | trimSuffix "/" | trimSuffix ".git" }}
{{- if not (regexMatch `^https?://[^/]+/[\w.-]+(/[\w.-]+)?$` $url) }}
  {{- fail "keda needs a url such as https://github.com/OWNER/REPO, https://github.com/ORG or https://github.com/enterprises/NAME" }}
{{- end }}
{{- $parts := urlParse $url }}
{{- $host := lower $parts.host | trimPrefix "www." }}
{{- $path := trimPrefix "/" $parts.path | splitList "/" }}
{{- if or (eq $host "github.com") (hasSuffix ".ghe.com" $host) }}
githubApiURL: https://api.{{ $host }}
{{- else }}
githubApiURL: {{ $parts.scheme }}://{{ $parts.host }}/api/v3
{{- end }}
{{- if eq (first $path) "enterprises" }}
runnerScope: ent
owner: {{ last $path | quote }}
{{- else if or (eq (len $path) 1) (eq (first $path) "orgs") }}
runnerScope: org
owner: {{ last $path | quote }}
{{- else }}
runnerScope: repo
owner: {{ first $path | quote }}
repos: {{ last $path | quote }}
{{- end }}
{{- with .Values.labels }}
labels: {{ join "," . | quote }}
{{- end }}
{{- if eq .Values.credentials.type "app" }}
applicationIDFromEnv: GITHUB_APP_ID
installationIDFromEnv: GITHUB_APP_INSTALLATION_ID
{{- end }}
{{- end }}
