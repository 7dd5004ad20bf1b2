# What other tools say about keeping an object.

# A label or an annotation by which an object asks to be kept. One of the values must be among those between its commas.
requests:
  accurate.cybozu.com/propagate: [create]
  argocd.argoproj.io/sync-options: [Prune=false, Prune=confirm, Delete=false, Delete=confirm]
  fluxcd.controlplane.io/prune: [disabled]
  helm.sh/resource-policy: [keep]
  kapp.k14s.io/delete-strategy: [orphan]
  kustomize.toolkit.fluxcd.io/prune: [disabled]
  kustomize.toolkit.fluxcd.io/reconcile: [disabled]

# By their field managers, the tools that apply an object again. Their labels are no sign of that, since a copier
# brings those along from the source.
deployers:
  argocd-application-controller: Argo CD
  argocd-controller: Argo CD
  helm: Helm
  helm-controller: Flux
  kapp: kapp
  kustomize-controller: Flux
