---
- name: Put works back on an earlier revision
  ansible.builtin.import_playbook: hubspoke.k8s.rollback
