---
namespace: hubspoke
name: k8s
version: 0.1.0
readme: README.md
description: Deliver Kubernetes manifests from one hub to a fleet of clusters, with nothing running in them
authors:
  - The hubspoke.k8s maintainers
license:
  - GPL-3.0-or-later
tags:
  - cloud
  - infrastructure
  - kubernetes
  - multicluster
# The collection has no public home yet.
repository: ""
dependencies: {}
build_ignore:
  - ".*"
  - "*.tar.gz"
  - "*/__pycache__"
  - Makefile
  - benchmarks
  - extensions/molecule
  - pyproject.toml
  - requirements-demo.txt
  - requirements-dev.txt
  - tests
