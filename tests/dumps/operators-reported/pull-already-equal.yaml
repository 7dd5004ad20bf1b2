{apiVersion: v1, kind: Namespace, metadata: {name: edge}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: depot}}
---
apiVersion: v1
kind: Secret
metadata:
  name: api
  namespace: edge
  uid: u1
  resourceVersion: "90"
  creationTimestamp: "2026-03-01T08:00:00Z"
  annotations:
    replicator.v1.mittwald.de/replication-allowed: "true"
    replicator.v1.mittwald.de/replication-allowed-namespaces: ".*"
data: {token: bmV3}
---
apiVersion: v1
kind: Secret
metadata:
  name: api
  namespace: shop
  uid: u2
  resourceVersion: "502"
  creationTimestamp: "2026-03-01T08:00:00Z"
  annotations: {replicator.v1.mittwald.de/replicate-from: edge/api}
data: {token: bmV3}
---
apiVersion: v1
kind: Secret
metadata:
  name: api
  namespace: depot
  uid: u3
  resourceVersion: "503"
  creationTimestamp: "2026-03-01T08:00:00Z"
  annotations: {replicator.v1.mittwald.de/replicate-from: edge/api}
data: {token: b2xk}
