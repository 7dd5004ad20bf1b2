apiVersion: v1
items:
- apiVersion: v1
  data:
    active: MTc5ODU2OTA3Nw==
    key-1798569077: 7k11tkC6WeiTH3YVDa9I2hTlZnaPg4LG7wHM6qbdRHDgNzTgCfJ2zam8FSSYdS0PcrgYhaTiVXl07gd17IvI2A==
    newest-format: Mg==
  kind: Secret
  metadata:
    creationTimestamp: '2026-12-29T18:31:18Z'
    name: kube-provenance-keys
    namespace: kube-provenance
    resourceVersion: '291'
    uid: b39b11e6-d97e-4f5a-8419-f42c4e6f57e2
  type: Opaque
- apiVersion: v1
  kind: Namespace
  metadata:
    creationTimestamp: '2026-12-29T18:31:17Z'
    labels:
      kubernetes.io/metadata.name: kube-provenance
    name: kube-provenance
    resourceVersion: '278'
    uid: 4e818fb8-01e6-46bb-b1b5-06ce27f9a835
  spec:
    finalizers:
    - kubernetes
  status:
    phase: Active
kind: List
