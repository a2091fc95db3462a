---
- name: Validate and publish the works
  hubspoke.k8s.work_publish:
    verify_spoke: true
    project: "{{ hubspoke_project }}"
    store_namespace: "{{ hubspoke_store_namespace }}"
    history: "{{ hubspoke_history }}"
    prune: "{{ hubspoke_prune_works }}"
    rerender: "{{ hubspoke_rerender }}"
    redeploy: "{{ hubspoke_redeploy }}"
    wait: "{{ hubspoke_wait }}"
    staged: "{{ hubspoke_serial | default(0) | hubspoke.k8s.batches is truthy }}"
    rollback: "{{ hubspoke_rollback }}"
    only: "{{ hubspoke_only }}"
    lock: "{{ hubspoke_lock or omit }}"
    max_deletions: "{{ hubspoke_max_deletions }}"
    release_info: "{{ hubspoke_release_info }}"
    secrets: "{{ hubspoke_secrets }}"
    windows: "{{ hubspoke_windows | default(omit) }}"
  register: hubspoke_result
  connection: local
  tags: [hubspoke, hubspoke_publish]
