{{- $own := list . "server" }}
{{- $server := .Values.server }}
{{- $pack := $server.pack.claim | empty | ternary "default" (printf "/pack/%s" $server.pack.path) }}
{{- $size := list (printf "--instances=%d" (int $server.cores)) (printf "--max-cameras=%d" (int $server.maxCameras)) }}
apiVersion: apps/v1
kind: Deployment
{{ include "beckon.metadata" $own }}
spec:
  {{- if not $server.autoscaling.enabled }}
  replicas: {{ $server.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  selector:
    matchLabels: {{- include "beckon.labels" $own | nindent 6 }}
  template:
    metadata:
      labels: {{- include "beckon.labels" $own | nindent 8 }}
    spec:
      {{- include "beckon.pod" $own | nindent 6 }}
      terminationGracePeriodSeconds: {{ add $server.drainSeconds 10 }}
      nodeSelector: {{ toJson $server.nodeSelector }}
      tolerations: {{ toJson $server.tolerations }}
      {{- if $server.gpus }}
      initContainers:
        - name: export
          image: {{ .Values.image }}
          # It may be run again in the same pod, and a plan must be built on its own GPU.
          command: [sh, -c, 'rm -rf /tmp/models && exec beckon export "$@"', sh]
          args: {{ concat (list $pack "--out=/tmp/models" (print "--target=" $server.target) (print "--decode=" $server.decode)) $size | toJson }}
          {{- include "beckon.container" $own | nindent 10 }}
          resources:
            limits: { nvidia.com/gpu: {{ $server.gpus }} }
          volumeMounts:
            - { name: tmp, mountPath: /tmp }
            - { name: pack, mountPath: /pack, readOnly: true }
      {{- end }}
      containers:
        - name: server
          image: {{ .Values.image }}
          args:
            - serve
            - --host=0.0.0.0
            - --metrics-host=0.0.0.0
            - --drain-s={{ $server.drainSeconds }}
            {{- if .Values.tls.enabled }}
            - --certs=/certs
            {{- end }}
            {{- if $server.gpus }}
            - --repository=/tmp/models
            {{- else }}
            {{- append $size (print "--pack=" $pack) | toYaml | nindent 12 }}
            {{- end }}
          {{- include "beckon.container" $own | nindent 10 }}
          ports:
            - { name: grpc, containerPort: 8001 }
            - { name: metrics, containerPort: 8002 }
          startupProbe:
            httpGet: { path: /ready, port: metrics }
            periodSeconds: 2
            failureThreshold: 90
          readinessProbe:
            httpGet: { path: /ready, port: metrics }
            periodSeconds: 2
          # Beckon replaces a Triton that fails, so this is only for Beckon itself.
          livenessProbe:
            httpGet: { path: /live, port: metrics }
            periodSeconds: 5
            timeoutSeconds: 3
          resources:
            requests: { cpu: {{ $server.cores | quote }}, memory: {{ $server.memory }} }
            limits:
              memory: {{ $server.memory }}
              {{- if $server.gpus }}
              nvidia.com/gpu: {{ $server.gpus }}
              {{- end }}
          volumeMounts:
            - { name: shm, mountPath: /dev/shm }
            - { name: tmp, mountPath: /tmp }
            - { name: certs, mountPath: /certs, readOnly: true }
            - { name: pack, mountPath: /pack, readOnly: true }
      volumes:
        - name: shm
          emptyDir: { medium: Memory, sizeLimit: {{ $server.sharedMemory }} }
        - { name: tmp, emptyDir: {} }
        {{- include "beckon.certs" $own | nindent 8 }}
        - name: pack
          {{- if $server.pack.claim }}
          persistentVolumeClaim: { claimName: {{ $server.pack.claim }}, readOnly: true }
          {{- else }}
          emptyDir: {}
          {{- end }}
---
# The proxy makes its own checks, and must go on knowing a server that is draining.
apiVersion: v1
kind: Service
{{ include "beckon.metadata" $own }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "beckon.labels" $own | nindent 4 }}
  ports:
    - { name: grpc, port: 8001 }
    - { name: metrics, port: 8002 }
---
# The proxy's limits are worth nothing to a client that can go round it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "beckon.metadata" $own }}
spec:
  podSelector:
    matchLabels: {{- include "beckon.labels" $own | nindent 6 }}
  ingress:
    - ports: [{ port: 8002 }]
    - ports: [{ port: 8001 }]
      from:
        - podSelector:
            matchLabels: {{- include "beckon.labels" (list . "proxy") | nindent 14 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "beckon.metadata" $own }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "beckon.labels" $own | nindent 6 }}
{{- if $server.autoscaling.enabled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
{{ include "beckon.metadata" $own }}
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: {{ include "beckon.name" $own }} }
  minReplicas: {{ $server.replicas }}
  maxReplicas: {{ $server.autoscaling.maxReplicas }}
  metrics:
    - type: Pods
      pods:
        metric: { name: beckon_busy_fraction }
        target: { type: AverageValue, averageValue: {{ $server.autoscaling.busyFraction | quote }} }
  behavior:
    scaleDown:
      stabilizationWindowSeconds: 900
      policies: [{ type: Pods, value: 1, periodSeconds: 300 }]
{{- end }}
