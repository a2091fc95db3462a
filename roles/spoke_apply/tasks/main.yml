---
- name: Apply the works
  hubspoke.k8s.work_apply:
    hub: "{{ hubspoke_hub or omit }}"
    spoke: "{{ hubspoke_spoke or omit }}"
    wait: "{{ hubspoke_wait }}"
    wait_timeout: "{{ hubspoke_wait_timeout }}"
    evict_after: "{{ hubspoke_evict_after }}"
