---
- name: Resume clusters, or some of their works
  hosts: spokes
  connection: local
  gather_facts: false
  tags: [hubspoke, hubspoke_resume]
  tasks:
    - name: End the pause
      hubspoke.k8s.work_pause:
        project: "{{ hubspoke_project | default(omit) }}"
        only: "{{ hubspoke_only | default(omit) }}"
        by: "{{ hubspoke_release_info.by | default(omit) }}"
        state: absent
