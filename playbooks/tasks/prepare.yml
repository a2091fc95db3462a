---
- name: Try one task for all clusters
  ansible.builtin.import_tasks: prepare_all.yml

- name: Read each cluster's variables
  hubspoke.k8s.fleet_prepare:
    operation: "{{ _hubspoke_operation }}"
  when: not _hubspoke_all.prepared | default(false)
  run_once: "{{ _hubspoke_all.prepared | default(false) }}" # noqa: run-once[task]
