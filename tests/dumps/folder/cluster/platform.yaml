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
    password: b25l
  kind: Secret
  metadata:
    annotations:
      replicator.v1.mittwald.de/replicate-to: team-a
    name: db
    namespace: platform
    resourceVersion: '10'
    uid: uid-10
- apiVersion: v1
  data:
    password: b25l
  kind: Secret
  metadata:
    name: other
    namespace: team-a
    resourceVersion: '111'
    uid: uid-111
kind: List
