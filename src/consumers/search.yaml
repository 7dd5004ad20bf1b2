# Where the search does not look, because nothing there can refer to a Secret or a ConfigMap.
# A kind is `plural[.group]`, and `*` is a wildcard.

# Figures, and reports about objects. They name what they are about, and make no use of it.
skipped:
  - events
  - events.events.k8s.io
  - "*.metrics.k8s.io"
  - "*.wgpolicyk8s.io"
  - "*.openreports.io"
  - "*.reports.kyverno.io"
  - "*reports.aquasecurity.github.io"
  - updaterequests.kyverno.io
  - provenancepolicies.kube-provenance.io

# Only their labels, annotations and owners are read. So the search never asks for a Secret's data.
metadataOnly:
  - secrets
  - apiservices.apiregistration.k8s.io
  - certificatesigningrequests.certificates.k8s.io
  - clusterrolebindings.rbac.authorization.k8s.io
  - customresourcedefinitions.apiextensions.k8s.io
  - endpoints
  - endpointslices.discovery.k8s.io
  - horizontalpodautoscalers.autoscaling
  - ipaddresses.networking.k8s.io
  - leases.coordination.k8s.io
  - limitranges
  - mutatingwebhookconfigurations.admissionregistration.k8s.io
  - namespaces
  - networkpolicies.networking.k8s.io
  - nodes
  - poddisruptionbudgets.policy
  - priorityclasses.scheduling.k8s.io
  - resourcequotas
  - rolebindings.rbac.authorization.k8s.io
  - services
  - validatingwebhookconfigurations.admissionregistration.k8s.io
  - "*.flowcontrol.apiserver.k8s.io"

# They refer to nothing outside their own namespace, so they are read only where the copies are.
local:
  - backendtlspolicies.gateway.networking.k8s.io
  - controllerrevisions.apps
  - endpoints
  - endpointslices.discovery.k8s.io
  - horizontalpodautoscalers.autoscaling
  - leases.coordination.k8s.io
  - limitranges
  - networkpolicies.networking.k8s.io
  - poddisruptionbudgets.policy
  - resourcequotas
  - rolebindings.rbac.authorization.k8s.io
  - roles.rbac.authorization.k8s.io
  - serviceaccounts

# Labels and annotations that say what the object itself is, or who keeps it. A key counts if it starts so.
identityKeys:
  - app.kubernetes.io/
  - argocd.argoproj.io/instance
  - argocd.argoproj.io/tracking-id
  - batch.kubernetes.io/
  - helm.toolkit.fluxcd.io/
  - kube-provenance.io/
  - kubernetes.io/metadata.name
  - kubernetes.io/service-account.name
  - kubernetes.io/service-name
  - kustomize.toolkit.fluxcd.io/
  - meta.helm.sh/

# In Kubernetes' own API groups, the fields whose path ends so are known to mean something else.
builtInGroups: ["", apps, batch, networking.k8s.io, rbac.authorization.k8s.io]
otherMeanings:
  - backend.service.name
  - configMapKeyRef.key
  - containers[*].image
  - containers[*].name
  - defaultBackend.service.name
  - env[*].name
  - http.paths[*].path
  - initContainers[*].image
  - initContainers[*].name
  - items[*].key
  - items[*].path
  - persistentVolumeClaim.claimName
  - ports[*].name
  - rules[*].apiGroups[*]
  - rules[*].nonResourceURLs[*]
  - rules[*].resources[*]
  - rules[*].verbs[*]
  - secretKeyRef.key
  - selector
  - spec.hostname
  - spec.serviceAccount
  - spec.serviceAccountName
  - spec.serviceName
  - spec.subdomain
  - status
  - volumeClaimTemplates[*].metadata.name
  - volumeMounts
  - volumes[*].name

# A name with one of these words beside it is likely to be a reference.
hints:
  secrets: [secret, credential, cert, tls, token, password, keyref]
  configmaps: [configmap, config-map, config_map]
