---
- name: Pause clusters, or some of their works
  hosts: spokes
  connection: local
  gather_facts: false
  tags: [hubspoke, hubspoke_pause]
  tasks:
    - name: Note the pause on the hub
      hubspoke.k8s.work_pause:
        project: "{{ hubspoke_project | default(omit) }}"
        store_namespace: "{{ hubspoke_store_namespace | default(omit) }}"
        only: "{{ hubspoke_only | default(omit) }}"
        reason: "{{ hubspoke_reason | default(omit) }}"
        duration: "{{ hubspoke_for | default(omit) }}"
        by: "{{ hubspoke_release_info.by | default(omit) }}"
