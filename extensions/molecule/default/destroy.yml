---
- name: Remove the sandbox
  ansible.builtin.import_playbook: hubspoke.k8s.sandbox
  vars:
    sandbox_state: absent
