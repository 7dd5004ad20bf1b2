# For api-syncagent, on the service cluster. Each part with a comment is an edit that `init` proposes.
apiVersion: syncagent.kcp.io/v1alpha1
kind: PublishedResource
metadata:
  name: databases
spec:
  resource: {apiGroup: example.org, version: v1, kind: Database}
  projection: {group: db.example.com, kind: Postgres, plural: postgreses}
  related:
    - identifier: login
      origin: kcp
      version: v1
      resource: secrets
      object:
        template:
          template: '{{ if eq .Side "kcp" }}{{ .Object.spec.secretName }}{{ else }}{{ .Object.metadata.name }}-login{{ end }}'
      # Without this, a rotation does not arrive until the Postgres next changes.
      watch: {bySelector: {}}
      # The agent does not say where a related resource came from. These make it.
      mutation:
        spec:
          - cel:
              path: metadata.annotations.syncagent\.kube-provenance\.io/cluster
              expression: self.metadata.annotations['kcp.io/cluster']
          - cel:
              path: metadata.annotations.syncagent\.kube-provenance\.io/object
              expression: self.metadata['namespace'] + '/' + self.metadata.name
    - identifier: connection
      origin: service
      version: v1
      resource: secrets
      object:
        template:
          template: '{{ .Object.metadata.name }}-connection'
      # The same, for a Secret that the Database owns.
      watch: {byOwner: {}}
      # The agent would carry our record and debug keys to the consumer.
      mutation:
        spec:
          - delete: {path: metadata.annotations}
