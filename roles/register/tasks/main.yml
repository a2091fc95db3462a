---
- name: Set up the hub
  ansible.builtin.import_tasks: hub.yml

- name: Push the registration
  ansible.builtin.import_tasks: push.yml
