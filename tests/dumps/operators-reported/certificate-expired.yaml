apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: site, namespace: shop, uid: u1, resourceVersion: "501", creationTimestamp: "2026-03-01T08:00:00Z"}
spec: {secretName: site-tls, issuerRef: {name: ca}}
status:
  notAfter: "2025-06-01T00:00:00Z"
  renewalTime: "2025-05-01T00:00:00Z"
  conditions: [{type: Ready, status: "True"}, {type: Issuing, status: "True"}]
---
apiVersion: v1
kind: Secret
metadata:
  name: site-tls
  namespace: shop
  uid: u2
  resourceVersion: "502"
  creationTimestamp: "2025-03-01T00:00:00Z"
  annotations: {cert-manager.io/certificate-name: site}
data: {tls.crt: Yw==, tls.key: aw==}
---
apiVersion: v1
kind: Secret
metadata:
  name: unrelated
  namespace: depot
  uid: u3
  resourceVersion: "503"
  creationTimestamp: "2026-03-01T08:00:00Z"
data: {k: dg==}
