---
- name: Promote running workloads to the hub
  hosts: spokes
  connection: local
  gather_facts: false
  tasks:
    - name: Promote
      ansible.builtin.import_role:
        name: hubspoke.k8s.promote
        rolespec_validate: false
