---
galaxy_info:
  author: The hubspoke.k8s maintainers
  description: Teach Argo CD the health of Watcher objects
  license: GPL-3.0-or-later
  min_ansible_version: "2.18"
  platforms:
    - name: GenericLinux
      versions: [all]
dependencies: []
