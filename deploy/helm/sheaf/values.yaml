# Build deploy/Dockerfile and push it where the cluster can pull it.
image:
  repository: sheaf
  tag: ""  # default: the chart's appVersion
  digest: ""  # wins over the tag
  pullPolicy: IfNotPresent
  pullSecrets: []  # names of Secrets

fullnameOverride: ""
clusterDomain: cluster.local
listenHost: 0.0.0.0  # "::" on an IPv6 cluster
logLevel: info

# What is left empty is generated at install, and kept by upgrades.
auth:
  # A Secret with api-keys.yaml, service-key, signing-keys and redis-password, in place of all below.
  existingSecret: ""
  # Each has key or key_sha256, collections, access and perhaps name. Default: one key that may do anything.
  apiKeys: []
  # The assembler sends the first, and the indexer accepts any.
  serviceKeys: []
  # The first signs continuation tokens, and any verifies.
  signingKeys: []
  redisPassword: ""

# Covers both services and the chart's Redis. Probes and metrics have ports of their own, without TLS.
tls:
  enabled: false
  mutual: false  # clients need a certificate as well as a key
  # A Secret with tls.crt, tls.key and ca.crt. Default: a generated authority and certificates.
  existingSecret: ""
  days: 825  # the life of generated certificates

indexer:
  replicas: 1  # more need postgres
  maxCalls: 64
  # Opening a large store or rebuilding its index may take this long before the pod is restarted.
  startupSeconds: 1800
  persistence:
    enabled: true  # false needs postgres
    size: 10Gi
    storageClass: ""  # default: the cluster's
  resources:
    requests: {cpu: 500m, memory: 512Mi}
    limits: {memory: 2Gi}
  extraEnv: []
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

assembler:
  replicas: 2  # without autoscaling
  autoscaling:
    enabled: true
    minReplicas: 2
    maxReplicas: 8
    cpuPercent: 70  # of the CPU request
  workers: 1  # processes in a pod; 0 is one for each core of the CPU limit
  maxCalls: 64
  startupSeconds: 120
  http:
    enabled: false
    hosts: []  # names that Host may have, beside the Service's own
    origins: []
  resources:
    requests: {cpu: 500m, memory: 256Mi}
    limits: {memory: 1Gi}
  extraEnv: []
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

# Clients reconnect this often, and so look the name up again and find new pods.
maxConnectionAgeSeconds: 60
drain:
  delaySeconds: 10  # a stopping pod takes calls for this long, while its address is withdrawn
  timeoutSeconds: 20  # then calls in hand get this long to end

redis:
  enabled: true  # false, with no urlSecret, leaves each process its own cache
  # Your own Redis, in place of the chart's: a Secret that holds its URL, which may name sentinels or a cluster.
  urlSecret: {name: "", key: url}
  egress: [{ports: [{port: 6379}]}]  # network policy rules that reach your own; add 26379 for sentinels
  image: redis:8-alpine
  maxMemoryMiB: 256  # the container's memory is half as much again, plus 32 MiB
  cpu: 100m
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

# Naming a Secret that holds a postgresql:// URL makes that server the store.
postgres:
  urlSecret: {name: "", key: url}
  caSecret: {name: "", key: ca.crt}  # for sslmode=verify-full in the URL
  egress: [{ports: [{port: 5432}]}]  # PgBouncer's is usually 6432

# Naming a Secret that holds an https://user:password@host:9200 URL makes that cluster the index.
opensearch:
  urlSecret: {name: "", key: url}
  caSecret: {name: "", key: ca.crt}
  shards: 1
  replicas: 1
  egress: [{ports: [{port: 9200}]}]

# A name or a folder is one that the image carries, unless `download` is set or the model has a URL.
models:
  embedding: ""  # english, multilingual, a Hugging Face name, a folder or none; default: as the store remembers
  embeddingUrl: ""
  rerank: ""
  rerankUrl: ""
  keySecret: {name: "", key: key}  # for both URLs
  download: false  # from Hugging Face, to the indexer's volume
  egress: [{ports: [{port: 443}]}]  # network policy rules that reach the URLs or the hub
  # Added to the indexer's memory request and limit: for each model that runs in it, and for the vectors.
  modelMemoryMiB: 640
  vectorMemoryMiB: 256  # about 400,000 passages

networkPolicy:
  enabled: true
  # Lists of network policy peers. An empty list admits nobody.
  assemblerClients: [{podSelector: {}}]  # this namespace
  indexerClients: [{podSelector: {}}]
  scrapers: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}]
  extraEgress: []

monitoring:
  podMonitor: false  # this and the next need the Prometheus Operator
  alerts: false
  labels: {}  # by which that Prometheus selects them
  dashboard: false  # a ConfigMap for Grafana's sidecar

tracing:
  otlpEndpoint: ""
  egress: [{ports: [{port: 4317}]}]
