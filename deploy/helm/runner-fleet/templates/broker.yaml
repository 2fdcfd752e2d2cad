{{- if .Values.broker.enabled -}}
{{- $name := printf "runner-fleet-%s" .Release.Namespace -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ quote $name }}
rules:
  - { apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ quote $name }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ quote $name }} }
subjects:
  - { kind: ServiceAccount, name: runner-fleet, namespace: {{ quote .Release.Namespace }} }
{{- if not .Values.broker.serviceAccount }}
---
apiVersion: v1
kind: ServiceAccount
{{ include "runner-fleet.metadata" (list . "brokered-runner") }}
automountServiceAccountToken: false
{{- end }}
{{- end }}
