# A Kyverno clone and its source, in a dump whose values were replaced.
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
- apiVersion: v1
  data:
    password: <redacted>
  kind: Secret
  metadata:
    name: db
    namespace: platform
    resourceVersion: '10'
    uid: uid-10
- apiVersion: v1
  data:
    password: <redacted>
  kind: Secret
  metadata:
    labels:
      generate.kyverno.io/policy-name: sync
      generate.kyverno.io/source-uid: uid-10
    name: db
    namespace: team-a
    resourceVersion: '114'
    uid: uid-114
kind: List
