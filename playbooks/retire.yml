---
- name: Retire clusters, with the works of every project
  hosts: spokes
  connection: local
  gather_facts: false
  tags: [hubspoke, hubspoke_retire]
  strategy: ansible.builtin.linear # so that one task serves all clusters
  tasks:
    - name: Remove the works
      block:
        - name: Read each cluster's variables
          hubspoke.k8s.fleet_prepare:
            operation: retire

        - name: Remove the works and their objects
          hubspoke.k8s.fleet_run:
            operation: retire
      always:
        - name: Report the plan
          hubspoke.k8s.fleet_report:
            plan: "{{ hubspoke_plan | default(omit, true) }}"
          run_once: true # noqa: run-once[task]
          when: ansible_check_mode

    - name: Unregister the spoke
      hubspoke.k8s.managed_cluster:
        state: absent
