{{- if .Values.warnOnEdit }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: kube-provenance-warn-on-edit
  labels:
    {{- include "kube-provenance.labels" . | nindent 4 }}
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [secrets, configmaps]}
  matchConditions:
    - name: is-a-copy
      expression: oldObject.metadata.?annotations[?'kube-provenance.io/record'].hasValue()
    - name: is-a-person
      expression: "!request.userInfo.username.matches('^system:(serviceaccount:|node:|kube-|apiserver$)')"
    # Only an agent's write gets a new record. That tells a copier which has no ServiceAccount from a person.
    - name: keeps-the-record
      expression: >-
        object.metadata.?annotations[?'kube-provenance.io/record'].orValue(oldObject.metadata.annotations['kube-provenance.io/record'])
        == oldObject.metadata.annotations['kube-provenance.io/record']
  validations:
    - expression: >-
        dyn(object).?data.orValue({}) == dyn(oldObject).?data.orValue({})
        && dyn(object).?binaryData.orValue({}) == dyn(oldObject).?binaryData.orValue({})
      message: this is only a warning. The object is a copy, and the tool that keeps it may overwrite your change. `kubectl provenance trace` says which tool
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: kube-provenance-warn-on-edit
  labels:
    {{- include "kube-provenance.labels" . | nindent 4 }}
spec:
  policyName: kube-provenance-warn-on-edit
  validationActions: [Warn]
{{- end }}
