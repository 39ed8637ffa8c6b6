apiVersion: v2
name: keelson
description: Replication, Kyverno policies, a caching and auditing API proxy, and endpoints controllers
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.28.0-0"
