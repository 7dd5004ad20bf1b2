{{- if .Values.uninstallHook.enabled -}}
# It is refused while a replica still runs, and the Job then tries again.
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "kcp-provider.name" . }}-release
  namespace: {{ .Release.Namespace | quote }}
  annotations:
    helm.sh/hook: post-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 4
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      {{- include "kcp-provider.pod" . | nindent 6 }}
      containers:
        - {{- include "kcp-provider.container" . | nindent 10 }}
            - --release
{{- end }}
