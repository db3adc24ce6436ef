{{- $own := list . "proxy" }}
{{- $files := (.Files.Glob "files/{haproxy.cfg,limits.lua}").AsConfig }}
apiVersion: v1
kind: ConfigMap
{{ include "beckon.metadata" $own }}
data: {{- $files | nindent 2 }}
---
apiVersion: apps/v1
kind: Deployment
{{ include "beckon.metadata" $own }}
spec:
  replicas: {{ .Values.proxy.replicas }}
  selector:
    matchLabels: {{- include "beckon.labels" $own | nindent 6 }}
  template:
    metadata:
      labels: {{- include "beckon.labels" $own | nindent 8 }}
      annotations: { checksum/config: {{ sha256sum $files | quote }} }
    spec:
      {{- include "beckon.pod" $own | nindent 6 }}
      # HAProxy would wait for ever on streams that never end. Cameras start again by themselves.
      terminationGracePeriodSeconds: 5
      containers:
        - name: proxy
          image: {{ .Values.proxy.image }}
          {{- include "beckon.container" $own | nindent 10 }}
          env:
            - name: BECKON_SERVERS
              value: {{ include "beckon.name" (list . "server") }}.{{ .Release.Namespace }}.svc.{{ .Values.proxy.clusterDomain }}
            - { name: BECKON_CLIENT_MB_PER_S, value: {{ .Values.proxy.clientMegabytesPerSecond | quote }} }
            {{- if .Values.tls.enabled }}
            - { name: BECKON_CERTS, value: /certs }
            - { name: BECKON_VERIFY, value: {{ .Values.tls.mutual | ternary "required" "none" }} }
            {{- end }}
          ports: [{ name: grpc, containerPort: 8001 }]
          readinessProbe:
            tcpSocket: { port: grpc }
            periodSeconds: 2
          resources:
            requests: { cpu: 250m, memory: 256Mi }
            limits: { memory: 1Gi }
          volumeMounts:
            - { name: config, mountPath: /usr/local/etc/haproxy, readOnly: true }
            - { name: certs, mountPath: /certs, readOnly: true }
      volumes:
        - name: config
          configMap: { name: {{ include "beckon.name" $own }} }
        {{- include "beckon.certs" $own | nindent 8 }}
---
apiVersion: v1
kind: Service
{{ include "beckon.metadata" $own }}
spec:
  type: {{ .Values.proxy.serviceType }}
  selector: {{- include "beckon.labels" $own | nindent 4 }}
  ports: [{ name: grpc, port: 8001 }]
