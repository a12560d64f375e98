apiVersion: v2
name: perch
description: A webhook processor with durable, multi-step handlers
type: application
version: 0.1.0
# The pods use the sleep action of a preStop hook, which needs no shell.
kubeVersion: ">=1.30.0-0"
