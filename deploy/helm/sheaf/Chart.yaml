apiVersion: v2
name: sheaf
description: A context service for AI agents, as an indexer, assemblers and a cache
type: application
version: 0.2.0
appVersion: 0.2.0
# gRPC probes are stable from this version.
kubeVersion: ">=1.27.0-0"
