---
- name: Run a hub and spokes on loopback
  hosts: localhost
  connection: local
  gather_facts: false
  tasks:
    - name: Manage the servers
      ansible.builtin.import_role:
        name: hubspoke.k8s.sandbox
        rolespec_validate: false
