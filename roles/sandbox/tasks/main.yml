---
- name: Start or remove the sandbox
  hubspoke.k8s.sandbox:
    # A module's working directory is the playbook's, which may be inside the collection. Filters keep the user's.
    path: "{{ sandbox_dir | expanduser | realpath }}"
    state: "{{ sandbox_state }}"
    spokes: "{{ sandbox_spokes }}"
    controllers: "{{ sandbox_controllers }}"
    audit: "{{ sandbox_audit }}"
    kubernetes_version: "{{ sandbox_kubernetes_version }}"
  register: sandbox_result
