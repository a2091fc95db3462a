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
# `manifest` could list what to keep, but it needs distlib wherever a clone is installed, and follows symlink loops.
build_ignore:
  # So these keep a top-level name only if each of its first five characters is that of CHANGELOG.md, LICENSE,
  # README.md, docs/, examples/, extensions/, meta/, playbooks/, plugins/, requirements.txt or roles/.
  - "[!CLRdempr]*"
  - "?[!EHIelox]*"
  - "??[!ACaclqtu]*"
  - "???[!DENaegmsuy]*"
  - "????[!/GMNbinps]*"
  # Near misses.
  - example[!s]*
  - playbook[!s]*
  - requirements-*
  - requirements.y*ml
  # At any depth: hidden files, credentials, reports, and what only developers use.
  - "*/.*"
  - "*kubeconfig"
  - "*.crt"
  - "*.key"
  - "*.pem"
  - "*.html"
  - "*.log"
  - "*.tar.gz"
  - "*/artifacts"
  - "*/reports"
  - extensions/molecule
