---
- name: Read the variables of all clusters
  hubspoke.k8s.fleet_prepare:
    operation: "{{ _hubspoke_operation }}"
    all_hosts: true
  run_once: true # noqa: run-once[task]
  ignore_errors: true # a fault of the first host is its own, in the next task
  register: _hubspoke_all
