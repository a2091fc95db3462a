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
        - name: Read the variables of all clusters
          hubspoke.k8s.fleet_prepare:
            operation: rollback
            all_hosts: true
          run_once: true # noqa: run-once[task]
          ignore_errors: true # a fault of the first host is its own, in the next task
          register: _hubspoke_all

        - name: Read each cluster's variables
          hubspoke.k8s.fleet_prepare:
            operation: rollback
          when: not _hubspoke_all.prepared | default(false)
          run_once: "{{ _hubspoke_all.prepared | default(false) }}" # noqa: run-once[task]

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
