apiVersion: v1
kind: ServiceAccount
{{ include "runner-fleet.metadata" (list . "runner-fleet") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "runner-fleet.metadata" (list . "runner-fleet") }}
rules:
  - { apiGroups: [""], resources: [pods], verbs: [get, list, watch, patch] }
  - { apiGroups: [""], resources: [events], verbs: [create] }
  {{- /* RBAC cannot limit "create" to a name. */}}
  - { apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create] }
  - { apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [runner-fleet], verbs: [get, update] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "runner-fleet.metadata" (list . "runner-fleet") }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: runner-fleet }
subjects:
  - { kind: ServiceAccount, name: runner-fleet, namespace: {{ quote .Release.Namespace }} }
