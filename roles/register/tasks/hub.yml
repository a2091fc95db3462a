---
- name: Set up the hub
  hubspoke.k8s.hub:
    hub_hash: "{{ hubspoke_hub_hash }}"
  vars:
    _hubspoke_preferred_hub: "{{ hubspoke_register.hub if 'hub' in hubspoke_register else {} }}"
  connection: local
  tags: [hubspoke, hubspoke_register]
