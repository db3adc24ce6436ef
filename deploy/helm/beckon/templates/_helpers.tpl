{{/* Each takes a list of the chart's context and a component's name. */}}

{{- define "beckon.name" -}}
{{ (first .).Release.Name | trunc 40 | trimSuffix "-" }}-{{ last . }}
{{- end }}

{{- define "beckon.labels" -}}
app.kubernetes.io/name: beckon
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "beckon.metadata" -}}
metadata:
  name: {{ include "beckon.name" . }}
  labels: {{- include "beckon.labels" . | nindent 4 }}
{{- end }}

{{- define "beckon.pod" -}}
automountServiceAccountToken: false
enableServiceLinks: false
imagePullSecrets: {{ toJson (first .).Values.imagePullSecrets }}
securityContext:
  runAsNonRoot: true
  runAsUser: 1000
  runAsGroup: 1000
  fsGroup: 1000
  seccompProfile: { type: RuntimeDefault }
{{- end }}

{{- define "beckon.container" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }
{{- end }}

{{- define "beckon.certs" -}}
{{- $tls := (first .).Values.tls -}}
- name: certs
  {{- if $tls.enabled }}
  secret:
    secretName: {{ eq (last .) "gateway" | ternary $tls.clientSecret $tls.serverSecret }}
    defaultMode: 0440
  {{- else }}
  emptyDir: {}
  {{- end }}
{{- end }}
