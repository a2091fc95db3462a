---
- name: Promote
  hubspoke.k8s.promote:
    hub: "{{ hubspoke_hub or omit }}"
    spoke: "{{ hubspoke_spoke or omit }}"
    project: "{{ hubspoke_project }}"
    dependency_rules: "{{ hubspoke_dependency_rules }}"
    entry: "{{ hubspoke_entry }}"
  loop: "{{ hubspoke_promote }}"
  loop_control:
    loop_var: hubspoke_entry
    label: "{{ hubspoke_entry.name | default(hubspoke_entry.namespace | default('')) }}"
