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
  imagePullSecrets:
  - name: registry
  - name: db-dockercfg-a1b2c
  kind: ServiceAccount
  metadata:
    annotations:
      replicator.v1.mittwald.de/replicate-to: team-a
    name: db
    namespace: platform
    resourceVersion: '10'
    uid: uid-10
- apiVersion: v1
  imagePullSecrets:
  - name: registry
  - name: db-dockercfg-x9y8z
  kind: ServiceAccount
  metadata:
    annotations:
      replicator.v1.mittwald.de/replicated-from-version: '10'
      replicator.v1.mittwald.de/replicated-keys: password
    name: db
    namespace: team-a
    resourceVersion: '123'
    uid: uid-123
kind: List
