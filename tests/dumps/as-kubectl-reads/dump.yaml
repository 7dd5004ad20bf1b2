# A null annotation, a label that is given twice, words that look like booleans, and wrapped base64.
apiVersion: v1
kind: Secret
metadata:
  namespace: platform
  name: db
  uid: uid-10
  resourceVersion: "10"
  labels:
    twice: first
    twice: second
    mixed: tRuE
    case: oN
  annotations:
    empty: null
    replicator.v1.mittwald.de/replicate-to: team-a
data:
  password: |
    YSBwYXNzd29yZCB0aGF0IGlzIHdy
    YXBwZWQgb3ZlciB0d28gbGluZXM=
---
apiVersion: v1
kind: Secret
metadata:
  namespace: team-a
  name: db
  uid: uid-11
  resourceVersion: "11"
  annotations:
    replicator.v1.mittwald.de/replicated-from-version: "10"
    replicator.v1.mittwald.de/replicated-keys: password
data:
  password: YSBwYXNzd29yZCB0aGF0IGlzIHdyYXBwZWQgb3ZlciB0d28gbGluZXM=
---
apiVersion: v1
kind: ConfigMap
metadata: {name: 123e456, namespace: platform}
data: {commit: 123e456}
---
apiVersion: v1
items:
- apiVersion: v1
  kind: Namespace
  metadata:
    name: platform
- apiVersion: v1
  kind: Namespace
  metadata:
    name: team-a
kind: List
