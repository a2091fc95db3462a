---
- name: Set up the hub
  hubspoke.k8s.hub:
    hub_hash: "{{ hubspoke_hub_hash }}"
  register: hubspoke_result
  connection: local
  tags: [hubspoke, hubspoke_setup]
