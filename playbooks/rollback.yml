---
- name: Put works back on an earlier revision
  hosts: spokes
  connection: local
  gather_facts: false
  tags: [hubspoke, hubspoke_rollback]
  strategy: ansible.builtin.linear # so that one task serves all clusters
  tasks:
    - name: Roll back
      block:
        - name: Read the clusters' variables
          ansible.builtin.import_tasks: tasks/prepare.yml
          vars:
            _hubspoke_operation: rollback

        - name: Restore the revision and apply it
          hubspoke.k8s.fleet_run:
            operation: rollback
            all_hosts: true
          run_once: true # noqa: run-once[task]

        - name: Return each cluster's result
          hubspoke.k8s.fleet_run:
            operation: rollback
      always:
        - name: Report
          ansible.builtin.import_role:
            name: hubspoke.k8s.status_collect
            tasks_from: report
            rolespec_validate: false
          run_once: true # noqa: run-once[task]
