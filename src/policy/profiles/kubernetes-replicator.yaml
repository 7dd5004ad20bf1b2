resources:
  - secrets
  - configmaps
  - serviceaccounts
  - roles.rbac.authorization.k8s.io
  - rolebindings.rbac.authorization.k8s.io
ownKeys: [replicator.v1.mittwald.de/*]
markers: [replicator.v1.mittwald.de/replicated-*, replicator.v1.mittwald.de/replicate-from]
instructions:
  annotations:
    - replicator.v1.mittwald.de/replicate-from
    - replicator.v1.mittwald.de/replicate-to
    - replicator.v1.mittwald.de/replicate-to-matching
    - replicator.v1.mittwald.de/replication-allowed
    - replicator.v1.mittwald.de/replication-allowed-namespaces
    - replicator.v1.mittwald.de/keep-owner-references
    - replicator.v1.mittwald.de/strip-labels
locators:
  # Pull. A push onto a stub has these markers too; the version tells the two apart.
  - by: reference
    namespace: {annotation: replicator.v1.mittwald.de/replicate-from, part: namespace}
    name: {annotation: replicator.v1.mittwald.de/replicate-from, part: name}
    version: {annotation: replicator.v1.mittwald.de/replicated-from-version}
    versionLags: true
    uncheckedFor: [configmaps]
    uncheckedWith: --allow-all
    permits:
      - ifTrue: {annotation: replicator.v1.mittwald.de/replication-allowed}
        namespaces: [{annotation: replicator.v1.mittwald.de/replication-allowed-namespaces}]
  # Push.
  - by: sameName
    version: {annotation: replicator.v1.mittwald.de/replicated-from-version}
    push: {}
    permits:
      - ifAbsent: {annotation: replicator.v1.mittwald.de/replicate-from}
        sameName: true
        namespaces: [{annotation: replicator.v1.mittwald.de/replicate-to}]
        selector: {annotation: replicator.v1.mittwald.de/replicate-to-matching}
dialect: {patterns: goAnchored, truth: go}
writtenAt: {annotation: replicator.v1.mittwald.de/replicated-at}
# When a pushed object has other keys too, the replicator removes its own and their list.
detached:
  resources: [secrets, configmaps]
  when: [{annotation: replicator.v1.mittwald.de/replicated-at}]
  unless:
    - {annotation: replicator.v1.mittwald.de/replicated-keys}
    - {annotation: replicator.v1.mittwald.de/replicate-from}
stub:
  when: [{annotation: replicator.v1.mittwald.de/replicate-from}]
fieldManagers: [replicator, kubernetes-replicator]
debugKeys:
  namespace: replicator.v1.mittwald.de/replicated-from-namespace
  name: replicator.v1.mittwald.de/replicated-from-name
  uid: replicator.v1.mittwald.de/replicated-from-uid
content: [data, binaryData, rules, subjects, imagePullSecrets]
keepsExtraContent: true
writtenKeys: {annotation: replicator.v1.mittwald.de/replicated-keys}
finalizerWarning: >-
  finalizer.copies: if a source is deleted and recreated before its copy is released, the replicator
  updates the dying copy and does not bring it back until its next resync
excludeNamespaces: {flag: exclude-namespaces, patterns: regex}
images: [kubernetes-replicator]
