---
- name: Register the spokes
  hosts: spokes
  connection: local
  gather_facts: false
  tasks:
    - name: Register
      ansible.builtin.import_role:
        name: hubspoke.k8s.register
        rolespec_validate: false
