---
apiVersion: kube-provenance.io/v1alpha1
kind: ProvenancePolicy
metadata: {name: replicator, uid: u222, resourceVersion: "222"}
spec:
  profile: kubernetes-replicator
  resources: [secrets]
  agent: {users: [replicator], excludeNamespaces: ["^kube-", pot]}
---
apiVersion: kube-provenance.io/v1alpha1
kind: ProvenancePolicy
metadata: {name: trust, uid: u223, resourceVersion: "223"}
spec: {profile: trust-manager, resources: [secrets], agent: {users: [trust], targetNamespaces: [shop]}}
