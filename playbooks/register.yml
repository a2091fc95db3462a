---
- name: Register the spokes
  hosts: spokes
  connection: local
  gather_facts: false
  tasks:
    - name: Set up the hub
      ansible.builtin.import_role:
        name: hubspoke.k8s.register
        tasks_from: hub
        rolespec_validate: false
      run_once: true # noqa: run-once[task]

    - name: Push the registration
      ansible.builtin.import_role:
        name: hubspoke.k8s.register
        tasks_from: push
        rolespec_validate: false
