---
- name: Apply what the hub holds
  hosts: spokes
  connection: local
  gather_facts: false
  tags: [hubspoke, hubspoke_reconcile]
  strategy: ansible.builtin.linear # so that one task serves all clusters
  tasks:
    - name: Reconcile
      tags: [hubspoke_apply]
      block:
        - name: Read the clusters' variables
          ansible.builtin.import_tasks: tasks/prepare.yml
          vars:
            _hubspoke_operation: reconcile

        - name: Apply the works
          hubspoke.k8s.fleet_run:
            operation: reconcile
            all_hosts: true
          run_once: true # noqa: run-once[task]

        - name: Return each cluster's result
          hubspoke.k8s.fleet_run:
            operation: reconcile
          register: hubspoke_result
      always:
        - name: Report
          ansible.builtin.import_role:
            name: hubspoke.k8s.status_collect
            tasks_from: report
            rolespec_validate: false
          run_once: true # noqa: run-once[task]
