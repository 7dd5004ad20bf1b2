---
apiVersion: v1
kind: Secret
metadata:
  name: api
  namespace: shop
  uid: u1
  resourceVersion: "501"
  creationTimestamp: "2026-03-01T08:00:00Z"
  managedFields:
    - manager: kubectl-create
      operation: Update
      time: "2026-03-01T08:00:00Z"
      fieldsType: FieldsV1
      fieldsV1: {"f:data": {"f:billing": {}}}
    - manager: kubectl-patch
      operation: Update
      time: "2026-03-02T12:00:00Z"
      fieldsType: FieldsV1
      fieldsV1: {"f:data": {"f:search": {}}}
data: {billing: YQ==, search: bmV3}
---
apiVersion: v1
kind: Pod
metadata: {name: billing, namespace: shop, uid: u2, resourceVersion: "502", creationTimestamp: "2026-03-01T08:00:00Z"}
spec: {containers: [{name: app, env: [{name: V, valueFrom: {secretKeyRef: {name: api, key: billing}}}]}]}
status:
  phase: Running
  startTime: "2026-03-01T09:00:00Z"
  containerStatuses: [{name: app, state: {running: {startedAt: "2026-03-01T09:00:05Z"}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: search, namespace: shop, uid: u3, resourceVersion: "503", creationTimestamp: "2026-03-01T08:00:00Z"}
spec: {containers: [{name: app, env: [{name: V, valueFrom: {secretKeyRef: {name: api, key: search}}}]}]}
status:
  phase: Running
  startTime: "2026-03-01T09:00:00Z"
  containerStatuses: [{name: app, state: {running: {startedAt: "2026-03-01T09:00:05Z"}}}]
