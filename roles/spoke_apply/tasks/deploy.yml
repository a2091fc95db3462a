---
- name: "{{ hubspoke_step | default('Register the spoke, publish its works and apply them') }}"
  hubspoke.k8s.work_deploy:
    hub: "{{ hubspoke_hub or omit }}"
    spoke: "{{ hubspoke_spoke or omit }}"
    reclaim: "{{ hubspoke_reclaim | default(omit) }}"
    project: "{{ hubspoke_project | default(omit) }}"
    history: "{{ hubspoke_history | default(omit) }}"
    prune: "{{ hubspoke_prune_works | default(omit) }}"
    rerender: "{{ hubspoke_rerender | default(omit) }}"
    redeploy: "{{ hubspoke_redeploy | default(omit) }}"
    wait: "{{ hubspoke_wait }}"
    wait_timeout: "{{ hubspoke_wait_timeout }}"
    staged: "{{ hubspoke_serial | default(0) | hubspoke.k8s.batches is truthy }}"
    rollback: "{{ hubspoke_rollback }}"
    evict_after: "{{ hubspoke_evict_after }}"
    watcher_crd: "{{ hubspoke_watcher_crd }}"
    field_managers: "{{ hubspoke_field_managers }}"
    health_scripts: "{{ hubspoke_health_scripts }}"
    only: "{{ hubspoke_only }}"
    plan: "{{ hubspoke_plan is truthy }}"
    max_deletions: "{{ hubspoke_max_deletions | default(omit) }}"
    release_info: "{{ hubspoke_release_info | default(omit) }}"
    secrets: "{{ hubspoke_secrets }}"
    windows: "{{ hubspoke_windows | default(omit) }}"
  register: hubspoke_result
  connection: local
  tags: [hubspoke, hubspoke_deploy]
