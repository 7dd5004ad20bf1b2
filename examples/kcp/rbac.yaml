# In the provider's workspace: all that `kcp-provider databases` needs, as the user kube-provenance.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kube-provenance-databases
rules:
  - {nonResourceURLs: [/], verbs: [access]}
  - {apiGroups: [apis.kcp.io], resources: [apiexports, apiexportendpointslices], resourceNames: [databases], verbs: [get]}
  - {apiGroups: [apis.kcp.io], resources: [apiexports/content], resourceNames: [databases], verbs: [get, list, watch, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kube-provenance-databases
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kube-provenance-databases}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: kube-provenance}]
---
# For the Lease. `create` cannot be limited by name.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: kube-provenance-databases, namespace: default}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [kube-provenance-databases], verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: kube-provenance-databases, namespace: default}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: kube-provenance-databases}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: kube-provenance}]
