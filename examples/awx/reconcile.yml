---
- name: Serve what the hub holds
  ansible.builtin.import_playbook: hubspoke.k8s.reconcile
