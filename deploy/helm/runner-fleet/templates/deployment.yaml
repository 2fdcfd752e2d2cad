{{- include "runner-fleet.validate" . -}}
{{- $hasAPI := include "runner-fleet.hasAPI" . -}}
apiVersion: apps/v1
kind: Deployment
{{ include "runner-fleet.metadata" (list . "runner-fleet") }}
spec:
  replicas: {{ int .Values.replicas }}
  selector:
    matchLabels:
      {{- include "runner-fleet.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "runner-fleet.selector" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: runner-fleet
      enableServiceLinks: false
      {{- range $key, $value := pick .Values "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- if $value }}
      {{- dict $key $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "runner-fleet.selector" . | nindent 14 }}
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      containers:
        - name: fleet
          image: {{ quote .Values.image }}
          imagePullPolicy: {{ .Values.imagePullPolicy }}
          env:
            {{- include "runner-fleet.env" . | nindent 12 }}
            {{- with .Values.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - { name: health, containerPort: 9478 }
            {{- if $hasAPI }}
            - { name: api, containerPort: 9479 }
            {{- end }}
          readinessProbe:
            httpGet: { path: /readyz, port: health }
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /livez, port: health }
            periodSeconds: 20
            timeoutSeconds: 10
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          volumeMounts:
            {{- if .Values.url }}
            - { name: github, mountPath: /etc/runner-fleet/github, readOnly: true }
            {{- end }}
            {{- if $hasAPI }}
            - { name: tls, mountPath: /etc/runner-fleet/tls, readOnly: true }
            {{- end }}
            {{- with .Values.volumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        {{- if .Values.url }}
        - name: github
          secret: { secretName: {{ quote .Values.credentials.existingSecret }} }
        {{- end }}
        {{- if $hasAPI }}
        - name: tls
          secret: { secretName: {{ .Values.api.tls.existingSecret | default "runner-fleet-tls" | quote }} }
        {{- end }}
        {{- with .Values.volumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
