# The values that every chart has. `make generate` appends this text to each chart's
# values.yaml, less the keys that the chart sets above it.

# Name of the Deployment and its companions. By default the release's name, followed by the chart's unless it holds that.
fullnameOverride: ""

image:
  # A host, with an optional path.
  registry: ghcr.io
  # The rest of the name.
  repository: quintet-operators/COMPONENT
  # By default the chart's appVersion.
  tag: ""
  # Such as sha256:..., to pin the tag.
  digest: ""
  # Always, IfNotPresent or Never.
  pullPolicy: IfNotPresent

# Items of the form {name: SECRET}.
imagePullSecrets: []

# One leads. All serve requests.
replicas: 1

# Lets one replica at a time run the controllers. Needed for more than one replica.
leaderElection: true

# Where the replaced system runs, if not in its stock namespaces or in this one. No controller starts while it leads there.
predecessorNamespaces: []

# Rendered for more than one replica.
podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

# Of the container. docs/performance.md gives the figures behind these.
resources:
  requests: {cpu: 50m, memory: 64Mi}
  limits: {memory: 512Mi}

# As in a pod's spec.
nodeSelector: {}

# As in a pod's spec.
tolerations: []

# As in a pod's spec.
affinity: {}

# By default replicas prefer different nodes and zones.
topologySpreadConstraints: []

# As in a pod's spec.
priorityClassName: ""

# Added to the pods.
podLabels: {}

# Added to the pods.
podAnnotations: {}

# Laid over defaults that meet the restricted Pod Security level with any user ID.
podSecurityContext: {}

# The same, for the container.
securityContext: {}

serviceAccount:
  # Such as those for a cloud identity.
  annotations: {}

log:
  # error, warn, info, debug, or a verbosity from 0 to 7.
  level: info
  # console or json.
  format: json

# Limits on requests to the API server.
client:
  qps: 50
  burst: 100

# Further flags.
extraArgs: []

# Further items of the container's env.
extraEnv: []

# Further items of the pod's volumes.
extraVolumes: []

# Further items of the container's volumeMounts.
extraVolumeMounts: []

crds:
  # The CRDs, and so the resources, outlive `helm uninstall`.
  install: true

# Takes serving certificates from cert-manager. Otherwise the operator issues and rotates its own.
certManager:
  enabled: false
  # Such as {kind: ClusterIssuer, name: NAME}. By default a CA is made for the release.
  issuerRef: {}

# Needs the Prometheus operator.
serviceMonitor:
  enabled: false
  interval: 30s
  # Those by which Prometheus selects it.
  labels: {}

# Alert rules, which need the Prometheus operator and serviceMonitor. docs/runbook.md explains each.
prometheusRule:
  enabled: false
  # Those by which Prometheus selects them.
  labels: {}

# A ConfigMap with a Grafana dashboard.
dashboard:
  enabled: false
  # Those by which Grafana finds it.
  labels: {grafana_dashboard: "1"}

# Admits traffic to the served ports only.
networkPolicy:
  enabled: false
  # Peers that may read the metrics. By default all.
  metricsFrom: []
  # By default everything, since the API server's address differs between clusters.
  egress: [{}]
