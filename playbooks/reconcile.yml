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
        - name: Read the variables of all clusters
          hubspoke.k8s.fleet_prepare:
            operation: reconcile
            all_hosts: true
          run_once: true # noqa: run-once[task]
          ignore_errors: true # a fault of the first host is its own, in the next task
          register: _hubspoke_all

        - name: Read each cluster's variables
          hubspoke.k8s.fleet_prepare:
            operation: reconcile
          when: not _hubspoke_all.prepared | default(false)
          run_once: "{{ _hubspoke_all.prepared | default(false) }}" # noqa: run-once[task]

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
