apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "runner-fleet.metadata" (list . "runner-fleet") }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "runner-fleet.selector" . | nindent 6 }}
{{- if .Values.podDisruptionBudget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "runner-fleet.metadata" (list . "runner-fleet-busy") }}
spec:
  {{- /* More than there can be. "maxUnavailable: 0" needs an owner that can scale, which ARC's pods and Jobs lack. */}}
  minAvailable: 1000000
  selector:
    matchLabels:
      runner-init.github.io/busy: "true"
{{- end }}
