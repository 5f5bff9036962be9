# addon runs on a managed cluster. history runs on the hub, and installs no CRD.
role: addon

addon:
  # Holds the policies on this cluster, and must exist. By default the release's namespace.
  clusterNamespace: ""
  # Holds this cluster's policies on the hub. By default the same name.
  clusterNamespaceOnHub: ""
  # A Secret in the release's namespace, with the hub's kubeconfig under the key kubeconfig.
  hubKubeconfigSecret: hub-kubeconfig
  # True if this cluster is the hub. It then needs no Secret.
  onHub: false
  # False refuses Gatekeeper templates, and grants no rights on Gatekeeper's kinds.
  gatekeeper: true
  # Renews the Lease from which an Open Cluster Management hub learns that the addon is available.
  lease: false
  # Policies that each controller handles at once.
  concurrency: 2
  # Base URL of the history server. Empty records no history.
  historyURL: ""
  # The history server's CA in PEM, unless the system's or the hub's CAs cover it.
  historyCA: ""

history:
  # The type of the history server's Service.
  serviceType: ClusterIP
  # Names and addresses under which managed clusters reach the server, for its certificate.
  hosts: []
  # False serves plain HTTP, for use behind a proxy that ends TLS.
  tls: true
  # Accepts the hub's client certificates besides its tokens, over TLS. It needs a Role in kube-system.
  clientCertificates: true
  # Such as 400d. Empty keeps every event.
  retention: ""
  # The longest time for any request but an export.
  queryTimeout: 30s
  postgres:
    # A Secret in the release's namespace that describes a PostgreSQL database, which allows several replicas.
    # Empty keeps the history in SQLite, on the volume below.
    secret: ""
  persistence:
    # A claim of your own. Otherwise one is made, and it outlives `helm uninstall`.
    existingClaim: ""
    # By default the cluster's default class. SQLite needs a block device, not a network file system.
    storageClass: ""
    # An event takes about 450 bytes, or 650 if no message repeats.
    size: 10Gi

# Values common to the Quintet charts. `make generate` writes everything below this line.

# Name of the Deployment and its companions. By default the release's name, followed by the chart's unless it holds that.
fullnameOverride: ""

image:
  # A host, with an optional path.
  registry: ghcr.io
  # The rest of the name.
  repository: quintet-operators/statussync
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
