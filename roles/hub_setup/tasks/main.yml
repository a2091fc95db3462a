---
- name: Set up the hub
  ansible.builtin.import_tasks: hub.yml

- name: Register the spoke
  ansible.builtin.import_tasks: spoke.yml
