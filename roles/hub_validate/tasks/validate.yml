---
- name: Validate the works
  hubspoke.k8s.work_validate:
    project: "{{ hubspoke_project }}"
    only: "{{ hubspoke_only }}"
    lock: "{{ hubspoke_lock or omit }}"
  register: hubspoke_result
  connection: local
  tags: [hubspoke, hubspoke_validate]
