---
apiVersion: v1
kind: Secret
metadata:
  name: api
  namespace: edge
  uid: u1
  resourceVersion: "90"
  creationTimestamp: "2026-03-01T08:00:00Z"
  annotations: {replicator.v1.mittwald.de/replicate-to: shop}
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
  annotations:
    replicator.v1.mittwald.de/replicated-from-version: "90"
    replicator.v1.mittwald.de/replicated-keys: token
    replicator.v1.mittwald.de/replicated-at: "2026-03-01T08:00:00Z"
  managedFields:
    - manager: replicator
      operation: Update
      time: "2026-03-02T12:00:00Z"
      fieldsType: FieldsV1
      fieldsV1: {"f:data": {"f:token": {}}}
data: {token: bmV3}
---
apiVersion: v1
kind: Pod
metadata: {name: web, namespace: shop, uid: u3, resourceVersion: "503", creationTimestamp: "2026-03-01T08:00:00Z"}
spec:
  volumes: [{name: in, secret: {secretName: api}}, {name: work, emptyDir: {}}]
  initContainers: [{name: render, volumeMounts: [{name: in, mountPath: "/in"}, {name: work, mountPath: "/rendered"}]}]
  containers: [{name: app, volumeMounts: [{name: work, mountPath: "/rendered"}]}]
status:
  phase: Running
  startTime: "2026-03-01T09:00:00Z"
  initContainerStatuses: [{name: render, state: {terminated: {exitCode: 0, startedAt: "2026-03-01T09:00:01Z"}}}]
  containerStatuses: [{name: app, state: {running: {startedAt: "2026-03-01T09:00:05Z"}}}]
