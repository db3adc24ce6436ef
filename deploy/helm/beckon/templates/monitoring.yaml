{{- if .Values.monitoring.enabled }}
{{- $own := list . "monitoring" }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "beckon.metadata" $own }}
  {{- with .Values.monitoring.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      app.kubernetes.io/name: beckon
      app.kubernetes.io/instance: {{ .Release.Name | quote }}
  endpoints: [{ port: metrics, interval: 10s }]
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "beckon.metadata" $own }}
  {{- with .Values.monitoring.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec: {{- .Files.Get "files/rules.yml" | nindent 2 }}
{{- end }}
