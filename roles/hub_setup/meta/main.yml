---
galaxy_info:
  author: The hubspoke.k8s maintainers
  description: Set up the hub and register each host as a spoke
  license: GPL-3.0-or-later
  min_ansible_version: "2.18"
  platforms:
    - name: GenericLinux
      versions: [all]
dependencies: []
