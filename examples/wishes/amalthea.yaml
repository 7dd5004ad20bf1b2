# amalthea passes on the template by itself, but not the session's own labels.
apiVersion: amalthea.dev/v1alpha1
kind: AmaltheaSession
metadata:
  name: lab
  namespace: renku
  labels: {cost-center: "42"}
spec:
  hibernated: false
  session: {image: notebook, port: 8000}
  template:
    metadata:
      labels: {team: research}
