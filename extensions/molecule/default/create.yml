---
- name: Start a hub and two spokes
  ansible.builtin.import_playbook: hubspoke.k8s.sandbox
