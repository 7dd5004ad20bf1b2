# A custom resource with a label of its own, and a template that its operator gives only to the Pods.
apiVersion: v1
kind: Namespace
metadata: {name: team-a}
---
apiVersion: monitoring.coreos.com/v1
kind: Alertmanager
metadata:
  name: main
  namespace: team-a
  labels: {cost-center: "42"}
spec:
  replicas: 1
  podMetadata:
    labels: {team: payments, app.kubernetes.io/managed-by: payments}
