# Sources that choose namespaces by label, without the Namespaces.
apiVersion: v1
items:
- apiVersion: v1
  data:
    password: b25l
  kind: Secret
  metadata:
    annotations:
      replicator.v1.mittwald.de/replicate-to-matching: env=prod
    name: s0
    namespace: platform
    resourceVersion: '117'
    uid: uid-117
- apiVersion: v1
  data:
    password: b25l
  kind: Secret
  metadata:
    annotations:
      replicator.v1.mittwald.de/replicate-to-matching: env=prod
    name: s1
    namespace: platform
    resourceVersion: '118'
    uid: uid-118
- apiVersion: v1
  data:
    password: b25l
  kind: Secret
  metadata:
    annotations:
      replicator.v1.mittwald.de/replicate-to-matching: env=prod
    name: s2
    namespace: platform
    resourceVersion: '119'
    uid: uid-119
- apiVersion: v1
  kind: ConfigMap
  metadata:
    name: x
    namespace: team-a
    resourceVersion: '120'
    uid: uid-120
kind: List
