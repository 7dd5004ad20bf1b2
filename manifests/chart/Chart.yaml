apiVersion: v2
name: kube-provenance
description: Marks each copied resource with where it came from
type: application
version: 0.3.0
appVersion: "0.3.0"
kubeVersion: ">=1.30.0-0"
