---
- name: Remove the project's works
  hosts: spokes
  connection: local
  gather_facts: false
  tags: [hubspoke, hubspoke_undeploy]
  tasks:
    - name: Remove the works and their objects
      when: not hubspoke_forget | default(false) | bool
      block:
        - name: Delete the works
          ansible.builtin.import_role:
            name: hubspoke.k8s.hub_validate
            tasks_from: remove
            rolespec_validate: false

        - name: Remove their objects
          hubspoke.k8s.work_apply:
            hub: "{{ hubspoke_hub }}"
            spoke: "{{ hubspoke_spoke }}"
            project: "{{ hubspoke_project }}"
            wait: "{{ hubspoke_wait | default('auto') }}"
            wait_timeout: "{{ hubspoke_wait_timeout | default(omit) }}"

    - name: Unregister the spoke
      hubspoke.k8s.managed_cluster:
        hub: "{{ hubspoke_hub }}"
        spoke: "{{ hubspoke_spoke }}"
        forget: "{{ hubspoke_forget | default(false) }}"
        state: absent
      when: hubspoke_remove_spokes | default(false) | bool or hubspoke_forget | default(false) | bool

    - name: Undo the hub's set-up
      hubspoke.k8s.hub:
        hub: "{{ hubspoke_hub }}"
        state: absent
      run_once: true # noqa: run-once[task]
      when: hubspoke_remove_hub | default(false) | bool
