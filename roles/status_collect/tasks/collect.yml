---
- name: Collect the status
  hubspoke.k8s.work_status:
    hub: "{{ hubspoke_hub or omit }}"
    spoke: "{{ hubspoke_spoke or omit }}"
    field_managers: "{{ hubspoke_field_managers }}"
    health_scripts: "{{ hubspoke_health_scripts }}"
    only: "{{ hubspoke_only }}"
    repositories: "{{ hubspoke_repositories or omit }}"
    lock: "{{ hubspoke_lock or omit }}"
    compare_project: "{{ hubspoke_project }}"
  changed_when: false
  register: hubspoke_result
  connection: local
  tags: [hubspoke, hubspoke_status]
