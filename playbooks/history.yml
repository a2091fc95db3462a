---
- name: List each cluster's releases
  hosts: spokes
  connection: local
  gather_facts: false
  tags: [hubspoke, hubspoke_history]
  tasks:
    - name: Read them from the hub
      hubspoke.k8s.work_history:
        project: "{{ hubspoke_project | default(omit) }}"
        only: "{{ hubspoke_only | default(omit) }}"
