apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: site-v2, namespace: shop, uid: u1, resourceVersion: "501", creationTimestamp: "2026-03-01T08:00:00Z"}
spec: {secretName: site-tls, issuerRef: {name: ca}}
status: {conditions: [{type: Ready, status: "False", reason: IncorrectCertificate}, {type: Issuing, status: "True"}]}
---
apiVersion: v1
kind: Secret
metadata:
  name: site-tls
  namespace: shop
  uid: u2
  resourceVersion: "502"
  creationTimestamp: "2026-03-01T08:00:00Z"
  annotations: {cert-manager.io/certificate-name: site}
data: {tls.crt: Yw==, tls.key: aw==}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: portal, namespace: depot, uid: u3, resourceVersion: "503", creationTimestamp: "2026-03-01T08:00:00Z"}
spec: {secretName: portal-tls, issuerRef: {name: ca}}
---
apiVersion: v1
kind: Secret
metadata:
  name: portal-tls
  namespace: depot
  uid: u4
  resourceVersion: "504"
  creationTimestamp: "2026-03-01T08:00:00Z"
  annotations: {cert-manager.io/certificate-name: portal}
data: {tls.crt: Yw==, tls.key: aw==}
