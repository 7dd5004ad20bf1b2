resources:
  - configmaps
  - persistentvolumeclaims
  - pods
  - secrets
  - serviceaccounts
  - services
  - daemonsets.apps
  - deployments.apps
  - replicasets.apps
  - statefulsets.apps
  - cronjobs.batch
  - jobs.batch
  - ingresses.networking.k8s.io
locators:
  - by: owner
    workloads: true
templatePaths: [spec.template.metadata]
