---
- name: Report on the fleet
  hosts: spokes
  connection: local
  gather_facts: false
  tags: [hubspoke, hubspoke_status]
  strategy: ansible.builtin.linear # so that one task serves all clusters
  tasks:
    - name: Collect
      block:
        - name: Read the clusters' variables
          ansible.builtin.import_tasks: tasks/prepare.yml
          vars:
            _hubspoke_operation: status

        - name: Collect the status
          hubspoke.k8s.fleet_run:
            operation: status
            all_hosts: true
          run_once: true # noqa: run-once[task]

        - name: Return each cluster's result
          hubspoke.k8s.fleet_run:
            operation: status
          register: hubspoke_result
          changed_when: false
      always:
        - name: Report
          ansible.builtin.import_role:
            name: hubspoke.k8s.status_collect
            tasks_from: report
            rolespec_validate: false
          run_once: true # noqa: run-once[task]
