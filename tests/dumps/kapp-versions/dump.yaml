apiVersion: v1
items:
- apiVersion: v1
  kind: ConfigMap
  metadata:
    annotations:
      kapp.k14s.io/versioned: ''
    labels:
      kapp.k14s.io/app: '1'
      kapp.k14s.io/association: v1.a
    name: config-ver-9
    namespace: team-a
    resourceVersion: '124'
    uid: uid-124
- apiVersion: v1
  kind: ConfigMap
  metadata:
    annotations:
      kapp.k14s.io/versioned: ''
    labels:
      kapp.k14s.io/app: '1'
      kapp.k14s.io/association: v1.a
    name: config-ver-10
    namespace: team-a
    resourceVersion: '125'
    uid: uid-125
- apiVersion: v1
  kind: ConfigMap
  metadata:
    annotations:
      kapp.k14s.io/versioned: ''
    labels:
      kapp.k14s.io/app: '1'
      kapp.k14s.io/association: v1.a
    name: config-ver-2
    namespace: team-a
    resourceVersion: '126'
    uid: uid-126
kind: List
