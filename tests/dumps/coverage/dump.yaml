# A mirror whose source is not here.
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
    resourceVersion: '104'
    uid: uid-104
- apiVersion: v1
  data:
    password: b25l
  kind: Secret
  metadata:
    annotations:
      reflector.v1.k8s.emberstack.com/reflected-version: '1'
      reflector.v1.k8s.emberstack.com/reflects: platform/tls
    name: tls
    namespace: team-a
    resourceVersion: '103'
    uid: uid-103
kind: List
