resources:
  - persistentvolumeclaims
  - pods
  - secrets
  - services
  - statefulsets.apps
  - jobs.batch
  - ingresses.networking.k8s.io
ownKeys: [amalthea.dev/*]
markers: []
locators:
  - by: owner
    resource: amaltheasessions.amalthea.dev
    workloads: true
templatePaths: [spec.template.metadata]
images: [amalthea-sessions]
