---
- name: Refuse entries that are not in a list
  ansible.builtin.fail:
    msg: hubspoke_promote must be a list. Start each entry with a dash, or write [] for none.
  when: hubspoke_promote is not sequence or hubspoke_promote is string or hubspoke_promote is mapping
  tags: [hubspoke, hubspoke_promote]

- name: Promote
  hubspoke.k8s.promote:
    project: "{{ hubspoke_project }}"
    dependency_rules: "{{ hubspoke_dependency_rules }}"
    secrets: "{{ hubspoke_secrets }}"
    entry: "{{ hubspoke_promote[hubspoke_index] }}"
  # By index, because Ansible prints a loop's item, and an entry may hold credentials.
  loop: "{{ range(hubspoke_promote | length) | list }}"
  loop_control:
    loop_var: hubspoke_index
    label: >-
      {{ hubspoke_promote[hubspoke_index].name | default(hubspoke_promote[hubspoke_index].namespace) | default('') }}
  connection: local
  tags: [hubspoke, hubspoke_promote]
