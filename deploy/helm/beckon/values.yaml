# Built from deploy/Dockerfile, and pushed where the cluster can reach it.
image: beckon:0.1.0
imagePullSecrets: []

tls:
  # Secrets of ca.crt, tls.crt and tls.key, as `beckon certs` makes them.
  enabled: true
  serverSecret: beckon-server
  clientSecret: beckon-client
  # False lets in clients that have no certificate. Proxy and servers still check each other.
  mutual: true

server:
  replicas: 2
  # Each has a process that decodes and tracks.
  cores: 4
  maxCameras: 32
  memory: 4Gi
  # Triton's, which counts towards `memory`.
  sharedMemory: 1Gi
  drainSeconds: 10
  gpus: 0
  # With GPUs: torchscript or tensorrt, which the image needs the extra for. Built as a pod starts.
  target: torchscript
  decode: cpu
  # A claim that holds a pack other than the shipped one, and the pack's folder in it.
  pack: { claim: "", path: "" }
  nodeSelector: {}
  tolerations: []
  autoscaling:
    # It needs prometheus-adapter to offer beckon_busy_fraction; see docs/deploy.md.
    enabled: false
    maxReplicas: 16
    busyFraction: 600m

proxy:
  image: haproxy:2.6
  replicas: 2
  serviceType: ClusterIP
  clientMegabytesPerSecond: 48
  clusterDomain: cluster.local

gateway:
  # They share the cameras out by name.
  replicas: 1
  memory: 1Gi
  cpu: 500m
  journal: { size: 1Gi, storageClass: "" }
  # A Secret whose keys become the environment variables that the venue file names.
  secret: ""

# The venue file, without `server`. With no cameras in it, there is no gateway.
venue: {}

monitoring:
  # A ServiceMonitor and the alert rules, for the Prometheus operator.
  enabled: false
  labels: {}
