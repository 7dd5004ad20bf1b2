---
{apiVersion: v1, kind: Namespace, metadata: {name: edge}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {tier: app}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: depot, labels: {tier: app}}}
---
apiVersion: v1
kind: Secret
metadata:
  name: api
  namespace: edge
  uid: u212
  resourceVersion: "212"
  annotations:
    replicator.v1.mittwald.de/replication-allowed: "true"
    replicator.v1.mittwald.de/replication-allowed-namespaces: shop
    reflector.v1.k8s.emberstack.com/reflection-allowed: "true"
data: {password: b25l}
---
apiVersion: v1
kind: Secret
metadata:
  name: equal
  namespace: shop
  uid: u213
  resourceVersion: "213"
  annotations: {replicator.v1.mittwald.de/replicate-from: edge/api}
data: {password: b25l, own: eA==}
---
apiVersion: v1
kind: Secret
metadata:
  name: empty
  namespace: shop
  uid: u214
  resourceVersion: "214"
  annotations: {replicator.v1.mittwald.de/replicate-from: edge/api}
data: {}
---
apiVersion: v1
kind: Secret
metadata:
  name: refused
  namespace: depot
  uid: u215
  resourceVersion: "215"
  annotations: {replicator.v1.mittwald.de/replicate-from: edge/api}
data: {}
---
apiVersion: v1
kind: Secret
metadata:
  name: typo
  namespace: shop
  uid: u216
  resourceVersion: "216"
  annotations: {replicator.v1.mittwald.de/replicate-from: edge/apj}
data: {}
---
apiVersion: v1
kind: Secret
metadata:
  name: no-namespace
  namespace: shop
  uid: u217
  resourceVersion: "217"
  annotations: {replicator.v1.mittwald.de/replicate-from: api}
data: {}
---
apiVersion: v1
kind: Secret
metadata:
  name: mirror
  namespace: depot
  uid: u218
  resourceVersion: "218"
  annotations: {reflector.v1.k8s.emberstack.com/reflects: edge/api}
data: {password: b2xk}
