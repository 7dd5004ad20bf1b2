{{- if .Values.certManager.enabled -}}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "kube-provenance.metadata" . | nindent 2 }}
spec:
  secretName: kube-provenance-tls
  dnsNames:
    - kube-provenance.{{ .Release.Namespace }}.svc
  privateKey:
    algorithm: ECDSA
  issuerRef:
    {{- toYaml (.Values.certManager.issuerRef | default (dict "name" "kube-provenance")) | nindent 4 }}
{{- if not .Values.certManager.issuerRef }}
---
# A CA of its own, so that the registered bundle stays the same when the certificate is renewed.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "kube-provenance.metadata" . | nindent 2 }}
spec:
  ca:
    secretName: kube-provenance-issuer
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: kube-provenance-issuer
  namespace: {{ .Release.Namespace }}
spec:
  isCA: true
  commonName: kube-provenance CA
  secretName: kube-provenance-issuer
  duration: 87600h
  privateKey:
    algorithm: ECDSA
    rotationPolicy: Never
  issuerRef:
    name: kube-provenance-self-signed
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: kube-provenance-self-signed
  namespace: {{ .Release.Namespace }}
spec:
  selfSigned: {}
{{- end }}
{{- end }}
