---
- name: Push the registration
  hubspoke.k8s.push_registration:
    reclaim: "{{ hubspoke_reclaim }}"
    bind: true
    entry: "{{ hubspoke_register }}"
  connection: local
  tags: [hubspoke, hubspoke_register]
