# A kind whose plural does not end in a plain s.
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
- apiVersion: kube-provenance.io/v1alpha1
  kind: ProvenancePolicy
  metadata:
    name: switches
  spec:
    agent:
      users:
      - operator
    profile: owner
    resources:
    - secrets
    source:
      resource: switches.example.org
- apiVersion: example.org/v1
  kind: Switch
  metadata:
    name: edge
    namespace: team-a
    resourceVersion: '20'
    uid: uid-20
  spec: {}
- apiVersion: v1
  data:
    password: b25l
  kind: Secret
  metadata:
    name: edge
    namespace: team-a
    ownerReferences:
    - apiVersion: example.org/v1
      controller: true
      kind: Switch
      name: edge
      uid: uid-20
    resourceVersion: '116'
    uid: uid-116
kind: List
