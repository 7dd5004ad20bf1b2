---
{apiVersion: v1, kind: Namespace, metadata: {name: edge}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {tier: app}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: depot, labels: {tier: app}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: kube-system}}
---
apiVersion: v1
kind: Secret
metadata:
  name: api
  namespace: edge
  uid: u219
  resourceVersion: "219"
  annotations: {replicator.v1.mittwald.de/replicate-to: ".*"}
data: {password: b25l}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
  namespace: shop
  uid: u220
  resourceVersion: "220"
  annotations: {replicator.v1.mittwald.de/replicate-to: kube-system}
---
apiVersion: trust.cert-manager.io/v1alpha1
kind: Bundle
metadata: {name: roots, uid: u221, resourceVersion: "221", generation: 1}
spec: {target: {secret: {key: ca.crt}}}
