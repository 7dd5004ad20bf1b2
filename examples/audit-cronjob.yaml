# Audits the cluster every hour, for the states that the server's metrics cannot tell. docs/reports.md has the alert.
# It needs the chart's auditor.enabled, and your image.
apiVersion: v1
kind: ServiceAccount
metadata: {name: audit, namespace: kube-provenance}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: kube-provenance-audit}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kube-provenance-auditor}
subjects: [{kind: ServiceAccount, name: audit, namespace: kube-provenance}]
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: audit, namespace: kube-provenance}
spec:
  schedule: "@hourly"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 0
      template:
        spec:
          serviceAccountName: audit
          restartPolicy: Never
          securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
          containers:
            - name: audit
              image: kube-provenance:0.3.0
              args: [audit, --all-namespaces, --output=wide]
              securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
