{{- if .Values.venue.cameras }}
{{- $own := list . "gateway" }}
{{- $gateway := .Values.gateway }}
{{- $server := dict "address" (printf "%s:8001" (include "beckon.name" (list . "proxy"))) }}
{{- if .Values.tls.enabled }}{{ $_ := set $server "certs" "/certs" }}{{ end }}
# No checksum restarts the pods: they follow the file, and leave unchanged cameras alone.
apiVersion: v1
kind: ConfigMap
{{ include "beckon.metadata" $own }}
data:
  venue.yaml: | {{- set (deepCopy .Values.venue) "server" $server | toYaml | nindent 4 }}
---
apiVersion: apps/v1
kind: StatefulSet
{{ include "beckon.metadata" $own }}
spec:
  serviceName: {{ include "beckon.name" $own }}
  replicas: {{ $gateway.replicas }}
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "beckon.labels" $own | nindent 6 }}
  template:
    metadata:
      labels: {{- include "beckon.labels" $own | nindent 8 }}
    spec:
      {{- include "beckon.pod" $own | nindent 6 }}
      containers:
        - name: gateway
          image: {{ .Values.image }}
          args:
            - watch
            - /venue/venue.yaml
            - --shard=$(SHARD)/{{ $gateway.replicas }}
            - --journal=/var/lib/beckon/venue.journal
            - --metrics=0.0.0.0:8003
          {{- include "beckon.container" $own | nindent 10 }}
          env:
            - name: SHARD
              valueFrom:
                fieldRef: { fieldPath: "metadata.labels['apps.kubernetes.io/pod-index']" }
          {{- if $gateway.secret }}
          envFrom: [{ secretRef: { name: {{ $gateway.secret }} } }]
          {{- end }}
          ports:
            - { name: metrics, containerPort: 8003 }
            - { name: page, containerPort: 8470 }
          startupProbe:
            httpGet: { path: /live, port: metrics }
            periodSeconds: 2
            failureThreshold: 30
          livenessProbe:
            httpGet: { path: /live, port: metrics }
            timeoutSeconds: 3
          resources:
            requests: { cpu: {{ $gateway.cpu | quote }}, memory: {{ $gateway.memory }} }
            limits: { memory: {{ $gateway.memory }} }
          volumeMounts:
            - { name: journal, mountPath: /var/lib/beckon }
            - { name: venue, mountPath: /venue, readOnly: true }
            - { name: certs, mountPath: /certs, readOnly: true }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - name: venue
          configMap: { name: {{ include "beckon.name" $own }} }
        - { name: tmp, emptyDir: {} }
        {{- include "beckon.certs" $own | nindent 8 }}
  volumeClaimTemplates:
    - metadata: { name: journal }
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $gateway.journal.storageClass }}
        storageClassName: {{ . }}
        {{- end }}
        resources:
          requests: { storage: {{ $gateway.journal.size }} }
---
apiVersion: v1
kind: Service
{{ include "beckon.metadata" $own }}
spec:
  clusterIP: None
  selector: {{- include "beckon.labels" $own | nindent 4 }}
  ports:
    - { name: metrics, port: 8003 }
    - { name: page, port: 8470 }
{{- end }}
