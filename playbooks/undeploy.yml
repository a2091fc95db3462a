---
- name: Remove the project's works
  hosts: spokes
  connection: local
  gather_facts: false
  tags: [hubspoke, hubspoke_undeploy]
  strategy: ansible.builtin.linear # so that one task serves all clusters
  tasks:
    - name: Remove the works
      block:
        - name: Read each cluster's variables
          hubspoke.k8s.fleet_prepare:
            operation: undeploy
          when: not hubspoke_forget | default(false) | bool

        - name: Remove the works and their objects
          hubspoke.k8s.fleet_run:
            operation: undeploy
          when: not hubspoke_forget | default(false) | bool
      always:
        - name: Report the plan
          hubspoke.k8s.fleet_report:
            plan: "{{ hubspoke_plan | default(omit, true) }}"
          run_once: true # noqa: run-once[task]
          when: ansible_check_mode

    - name: Unregister the spoke
      hubspoke.k8s.managed_cluster:
        forget: "{{ hubspoke_forget | default(false) }}"
        state: absent
      when: hubspoke_remove_spokes | default(false) | bool or hubspoke_forget | default(false) | bool

    - name: Undo the hub's set-up
      hubspoke.k8s.hub:
        state: absent
      run_once: true # noqa: run-once[task]
      when: hubspoke_remove_hub | default(false) | bool
