---
- name: Apply the works
  hubspoke.k8s.work_apply:
    wait: "{{ hubspoke_wait }}"
    staged: "{{ hubspoke_serial | default(0) | hubspoke.k8s.batches is truthy }}"
    rollback: "{{ hubspoke_rollback }}"
    wait_timeout: "{{ hubspoke_wait_timeout }}"
    evict_after: "{{ hubspoke_evict_after }}"
    watcher_crd: "{{ hubspoke_watcher_crd }}"
    field_managers: "{{ hubspoke_field_managers }}"
    health_scripts: "{{ hubspoke_health_scripts }}"
    only: "{{ hubspoke_only }}"
    plan: "{{ hubspoke_plan is truthy }}"
    secrets: "{{ hubspoke_secrets }}"
  register: hubspoke_result
  connection: local
  tags: [hubspoke, hubspoke_apply]
