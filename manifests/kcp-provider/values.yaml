# The APIExportEndpointSlice, as api-syncagent is given it. Required.
slice: ""
# A Secret in the release's namespace. Its key `kubeconfig` is for the provider's workspace. Required.
kubeconfigSecret: ""
# The name that the finalizer shows. Default: that of the slice.
agent: ""

# The related resources to hold, each as FROM:PATH or FROM:PATH:KIND.
references: []
# Debug mode in every workspace, or in those with these ids.
debug: false
debugWorkspaces: []
# Each of the three above takes sight of this cluster. List each published kind, and each kind of related resource
# that comes from kcp, as plural.group. RBAC has no right to metadata alone, so `secrets` reads every Secret.
kinds: []

image:
  repository: kube-provenance
  # Default: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

replicas: 2

resources:
  requests:
    cpu: 20m
    memory: 64Mi
  limits:
    memory: 256Mi

log:
  level: info
  format: json

podMonitor:
  enabled: false
  labels: {}

# It needs the PodMonitor.
prometheusRule:
  enabled: false
  labels: {}
  # How long a consumer's deletion may wait before the alert fires.
  deletionWaitSeconds: 900

# After `helm uninstall`, take this export's finalizers and annotations off every object.
uninstallHook:
  enabled: true

extraArgs: []
podAnnotations: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
