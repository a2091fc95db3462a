---
galaxy_info:
  author: The hubspoke.k8s maintainers
  description: Run a sync on each host
  license: GPL-3.0-or-later
  min_ansible_version: "2.18"
  platforms:
    - name: GenericLinux
      versions: [all]
dependencies: []
