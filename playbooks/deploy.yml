---
- name: Set up the hub
  hosts: spokes
  connection: local
  gather_facts: false
  tags: [hubspoke, hubspoke_deploy]
  tasks:
    - name: Set up the hub
      ansible.builtin.import_role:
        name: hubspoke.k8s.hub_setup
        tasks_from: hub
        rolespec_validate: false
      run_once: true # noqa: run-once[task]

- name: Deploy to the spokes
  hosts: spokes
  connection: local
  gather_facts: false
  tags: [hubspoke, hubspoke_deploy]
  # `serial` sees no inventory variables, so they are read through hostvars. From `-e`, a list arrives as text.
  serial: >-
    {{ hubspoke_serial | default(groups.spokes | default([]) | map('extract', hostvars)
       | selectattr('hubspoke_serial', 'defined') | map(attribute='hubspoke_serial') | first | default(0))
       | default(0, true) | string | trim('[]') | split(',') | map('from_yaml') | list }}
  tasks:
    - name: Stop after a failed batch
      ansible.builtin.meta: end_play
      when:
        - ansible_play_batch | length < ansible_play_hosts | length or hubspoke_serial is defined
        - ansible_play_hosts | length < ansible_play_hosts_all | length
      tags: [always]

    - name: Deploy
      block:
        # The per-host work of hub_setup, hub_validate and spoke_apply in one task: each task adds 0.5 s per ten hosts.
        - name: Register, publish and apply
          ansible.builtin.import_role:
            name: hubspoke.k8s.spoke_apply
            tasks_from: deploy
            rolespec_validate: false
      always:
        - name: Report
          ansible.builtin.import_role:
            name: hubspoke.k8s.status_collect
            tasks_from: report
            rolespec_validate: false
          run_once: true # noqa: run-once[task]
