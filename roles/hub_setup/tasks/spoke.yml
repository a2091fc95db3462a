---
- name: Register the spoke
  hubspoke.k8s.managed_cluster:
    verify_spoke: true
    reclaim: "{{ hubspoke_reclaim }}"
  register: hubspoke_result
  connection: local
  tags: [hubspoke, hubspoke_setup]
