---
- name: Push the registration
  hubspoke.k8s.push_registration:
    hub: "{{ hubspoke_hub or omit }}"
    spoke: "{{ hubspoke_spoke or omit }}"
    rancher: "{{ hubspoke_rancher or omit }}"
    reclaim: "{{ hubspoke_reclaim }}"
    bind: true
    entry: "{{ hubspoke_register }}"
  connection: local
  tags: [hubspoke, hubspoke_register]
