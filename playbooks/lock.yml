---
- name: Pin the sources in the lock file
  hosts: spokes
  connection: local
  gather_facts: false
  tags: [hubspoke, hubspoke_lock]
  strategy: ansible.builtin.linear # so that one task serves all clusters
  tasks:
    - name: Resolve the sources of the whole inventory
      hubspoke.k8s.fleet_lock:
        only: "{{ hubspoke_only | default(omit) }}"
      run_once: true # noqa: run-once[task]
