apiVersion: v1
kind: List
items:
  - {apiVersion: v1, kind: Namespace, metadata: {name: platform}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: team-a}}
  - {apiVersion: v1, kind: ConfigMap, metadata: {namespace: platform, name: unrelated}}
  - apiVersion: v1
    kind: Secret
    metadata: &orphan
      namespace: team-a
      name: unused
      uid: uid-of-unused
      resourceVersion: "20"
      creationTimestamp: "2026-01-01T10:00:00Z"
      annotations: &markers
        replicator.v1.mittwald.de/replicated-at: "2026-01-01T10:00:00Z"
        replicator.v1.mittwald.de/replicated-from-version: "10"
        replicator.v1.mittwald.de/replicated-keys: ""
      managedFields: [{manager: kubernetes-replicator}]
  - apiVersion: v1
    kind: Secret
    metadata:
      <<: *orphan
      name: helm-keeps
      uid: uid-of-helm-keeps
      annotations: {<<: *markers, helm.sh/resource-policy: keep}
      labels: {case: kept}
  - apiVersion: v1
    kind: Secret
    metadata:
      <<: *orphan
      name: argo-keeps
      uid: uid-of-argo-keeps
      annotations: {<<: *markers, argocd.argoproj.io/sync-options: "Validate=false, Prune=false"}
      labels: {case: kept}
  - apiVersion: v1
    kind: Secret
    metadata:
      <<: *orphan
      name: flux-keeps
      uid: uid-of-flux-keeps
      labels: {case: kept, kustomize.toolkit.fluxcd.io/prune: disabled}
  - apiVersion: v1
    kind: Secret
    metadata:
      <<: *orphan
      name: kapp-keeps
      uid: uid-of-kapp-keeps
      annotations: {<<: *markers, kapp.k14s.io/delete-strategy: orphan}
      labels: {case: kept}
  - apiVersion: v1
    kind: Secret
    metadata:
      <<: *orphan
      name: accurate-keeps
      uid: uid-of-accurate-keeps
      annotations: {<<: *markers, accurate.cybozu.com/propagate: create}
      labels: {case: kept}
  - apiVersion: v1
    kind: Secret
    metadata:
      <<: *orphan
      name: argo-tracks
      uid: uid-of-argo-tracks
      annotations: {<<: *markers, argocd.argoproj.io/tracking-id: "shop:/Secret:team-a/argo-tracks"}
      labels: {case: deployed}
  - apiVersion: v1
    kind: Secret
    metadata:
      <<: *orphan
      name: flux-applies
      uid: uid-of-flux-applies
      labels: {case: deployed}
      managedFields: [{manager: kubernetes-replicator}, {manager: kustomize-controller}]
  - apiVersion: v1
    kind: Secret
    metadata:
      <<: *orphan
      name: inherits
      uid: uid-of-inherits
      annotations: {<<: *markers, argocd.argoproj.io/tracking-id: "base:/Secret:platform/inherits"}
      labels: {case: deployed, kustomize.toolkit.fluxcd.io/name: base}
  - apiVersion: v1
    kind: Secret
    metadata:
      <<: *orphan
      name: ca
      uid: uid-of-ca
