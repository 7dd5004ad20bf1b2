# The source asks for reflection by annotations that reflector does not have.
---
{apiVersion: v1, kind: Namespace, metadata: {name: edge}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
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
    reflector.v1.k8s.emberstack.com/secret-reflection-allowed: "true"
    reflector.v1.k8s.emberstack.com/secret-reflection-auto-enabled: "true"
data: {token: Yg==}
---
apiVersion: v1
kind: Secret
metadata:
  name: unrelated
  namespace: shop
  uid: u2
  resourceVersion: "502"
  creationTimestamp: "2026-03-01T08:00:00Z"
data: {k: dg==}
