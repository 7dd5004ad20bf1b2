apiVersion: v1
kind: Service
metadata:
  {{- include "kube-provenance.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "kube-provenance.selector" . | nindent 4 }}
  ports:
    - name: webhook
      port: 8443
      targetPort: webhook
    - name: admin
      port: 8080
      targetPort: admin
    - name: metrics
      port: 8444
      targetPort: metrics
