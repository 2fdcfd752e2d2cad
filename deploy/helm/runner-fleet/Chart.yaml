apiVersion: v2
name: runner-fleet
description: Protects, counts and cleans up after a namespace of runner-init pods, ARC's included
type: application
version: 0.1.0
kubeVersion: ">=1.29.0-0"
