# An orphan on which a tenant has typed three of our keys.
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
    name: other
    namespace: platform
    resourceVersion: '108'
    uid: uid-108
- apiVersion: v1
  data:
    password: b25l
  kind: Secret
  metadata:
    annotations:
      kube-provenance.io/agent: replicator
      kube-provenance.io/evidence: witnessed
      kube-provenance.io/record: v9.typed
      replicator.v1.mittwald.de/replicated-from-version: '7'
      replicator.v1.mittwald.de/replicated-keys: password
    name: db
    namespace: team-a
    resourceVersion: '109'
    uid: uid-109
kind: List
