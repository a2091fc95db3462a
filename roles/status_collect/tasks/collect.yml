---
- name: Collect the status
  hubspoke.k8s.work_status:
    field_managers: "{{ hubspoke_field_managers }}"
    health_scripts: "{{ hubspoke_health_scripts }}"
    only: "{{ hubspoke_only }}"
    lock: "{{ hubspoke_lock or omit }}"
    compare_project: "{{ hubspoke_project }}"
  changed_when: false
  register: hubspoke_result
  connection: local
  tags: [hubspoke, hubspoke_status]
