apiVersion: v1
items:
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
