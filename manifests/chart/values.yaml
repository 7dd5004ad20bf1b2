image:
  # Build it from the Dockerfile and push it where your cluster can pull it.
  repository: kube-provenance
  # Default: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

replicas: 2

# docs/performance.md has the figures behind these.
resources:
  requests:
    cpu: 20m
    memory: 64Mi
  limits:
    memory: 256Mi

log:
  level: info
  format: json

# Cover every namespace that is not labelled kube-provenance.io/inject=disabled, but kube-system and our own.
# Turning it off again retracts the marks in each namespace that has not opted in.
allNamespaces: false

# The most writes that repair makes in a second.
repairRate: 50

# Warn a person who changes the data of a marked Secret or ConfigMap. It denies nothing, and names no source.
warnOnEdit: false

# ProvenancePolicies by name, each given as its spec.
policies: {}

# The Pods' ports. The Service keeps 8443, 8080 and 8444.
ports:
  # Default: 10250, which a private GKE cluster lets through; with hostNetwork 8443, since 10250 is the kubelet's.
  webhook: null
  # Health, and the metrics that anyone may read.
  admin: 8080
  # All metrics, over TLS, for an authorised caller.
  metrics: 8444

# For a control plane that cannot reach Pods, as on EKS with an overlay network. The ports are then the node's.
hostNetwork: false

webhook:
  # On the MutatingWebhookConfiguration. It also gets admissions.enforcer/disabled: "true", unless you set
  # that here, so that AKS does not rewrite its namespaceSelector.
  annotations: {}
  # With Fail, an outage of ours stops the copiers.
  failurePolicy: Ignore
  timeoutSeconds: 2
  # A ConfigMap in our namespace. Callers must then have a certificate that a CA in its ca.crt issued,
  # which takes an AdmissionConfiguration on the API server.
  clientCAConfigMap: ""

rbac:
  # Rules for kinds beyond Secrets and ConfigMaps: get, list, watch and patch for a kind that is
  # marked; list and watch for one that is only read.
  extraRules: []
  # Cover the replicator's ServiceAccounts, Roles and RoleBindings too. Repairing the last two takes
  # `escalate` and `bind`, which amount to cluster-admin.
  replicatedRoles: false

# The ClusterRole kube-provenance-auditor, for audit, trace and copies. It changes nothing, but it
# can read every Secret.
auditor:
  enabled: false
  # Adds `list` on every kind, since any may refer to a copy. Without it, `copies --consumers` names the
  # kinds that it could not search, and `prune --dry-run` spares every copy.
  listEveryKind: false
  # Whom to bind it to, as in a ClusterRoleBinding.
  subjects: []

# Take the certificate from cert-manager, and not from our own CA.
certManager:
  enabled: false
  # Default: a CA that the chart asks cert-manager to make.
  issuerRef: {}

# With a ServiceAccount and a token, which may only read metrics.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}

prometheusRule:
  enabled: false
  labels: {}
  # Give the alerts on copies and held objects the label `namespace`, to route them to a team.
  byNamespace: false

# A ConfigMap for Grafana's sidecar.
grafanaDashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"
  # Such as grafana_folder, if your sidecar reads it.
  annotations: {}

networkPolicy:
  enabled: false
  # Peers that may call the webhook; at least one. On GKE and AKS the calls come from konnectivity Pods, not
  # from the control plane; docs/managed-clusters.md has the peers.
  webhookFrom: []
  # Peers that may connect to the other two ports. Empty allows all.
  metricsFrom: []

podDisruptionBudget:
  enabled: true

# On `helm uninstall`, first delete the policies and take our finalizers and keys off every object.
uninstallHook:
  enabled: true

extraArgs: []
podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
