apiVersion: v2
name: kube-provenance-kcp-provider
description: Holds what api-syncagent syncs for one APIExport, in the workspaces that bind it
type: application
version: 0.3.0
appVersion: "0.3.0"
kubeVersion: ">=1.30.0-0"
