---
- name: Deploy to the spokes
  hosts: spokes
  connection: local
  gather_facts: false
  tags: [hubspoke, hubspoke_deploy]
  strategy: ansible.builtin.linear # so that one task serves all clusters
  tasks:
    - name: Read the variables of all clusters
      hubspoke.k8s.fleet_prepare:
        operation: deploy
        all_hosts: true
      run_once: true # noqa: run-once[task]
      ignore_errors: true # a fault of the first host is its own, in the next task
      register: _hubspoke_all

    # By path, because loading it as a role adds 5% to an unchanged run.
    - name: Deploy to the fleet
      ansible.builtin.import_tasks: ../roles/deploy/tasks/fleet.yml
      vars:
        _hubspoke_is_prepared: "{{ _hubspoke_all.prepared | default(false) }}"
