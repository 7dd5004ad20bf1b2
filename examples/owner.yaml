# A Database's spec.template.metadata reaches all that its operator makes, down to the Pods.
apiVersion: kube-provenance.io/v1alpha1
kind: ProvenancePolicy
metadata:
  name: databases
spec:
  profile: owner
  agent:
    serviceAccounts: [databases/operator]
  resources: [secrets, services, statefulsets.apps, deployments.apps, cronjobs.batch, jobs.batch, pods]
  source:
    resource: databases.example.org
    templatePath: spec.template.metadata
  propagate:
    labels: [example.com/*]
  # A Secret that some Database names cannot be deleted until the last of them is.
  finalizer:
    references:
      - from: databases.example.org
        to: secrets
        namePath: spec.secretRef.name
