---
- name: Deploy to the fleet
  ansible.builtin.import_tasks: fleet.yml

- name: End the play for clusters that a failed rollout has left without the release
  ansible.builtin.meta: end_host
  when: hubspoke_result.stopped | default(false)
  tags: [hubspoke, hubspoke_deploy]
