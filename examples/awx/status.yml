---
- name: Report on the fleet
  ansible.builtin.import_playbook: hubspoke.k8s.status
