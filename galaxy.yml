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
# Required by the format. It is where the collection is built from until it has a public home.
repository: file:///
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
