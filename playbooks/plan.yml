---
- name: Plan the deployment to the spokes
  hosts: spokes
  connection: local
  gather_facts: false
  check_mode: true
  tags: [hubspoke, hubspoke_plan]
  strategy: ansible.builtin.linear # so that one task serves all clusters
  tasks:
    - name: Read the clusters' variables
      ansible.builtin.import_tasks: tasks/prepare_all.yml
      vars:
        _hubspoke_operation: deploy

    # By path, because loading it as a role adds 5% to an unchanged run.
    - name: Deploy to the fleet
      ansible.builtin.import_tasks: ../roles/deploy/tasks/fleet.yml
      vars:
        _hubspoke_is_prepared: "{{ _hubspoke_all.prepared | default(false) }}"
