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
        - name: Read the variables of all clusters
          hubspoke.k8s.fleet_prepare:
            operation: status
            all_hosts: true
          run_once: true # noqa: run-once[task]
          ignore_errors: true # a fault of the first host is its own, in the next task
          register: _hubspoke_all

        - name: Read each cluster's variables
          hubspoke.k8s.fleet_prepare:
            operation: status
          when: not _hubspoke_all.prepared | default(false)
          run_once: "{{ _hubspoke_all.prepared | default(false) }}" # noqa: run-once[task]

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
