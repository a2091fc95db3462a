---
- name: Deliver with kubernetes.core, in one task
  hosts: spokes
  connection: local
  gather_facts: false
  vars:
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
  tasks:
    - name: Apply the manifests
      kubernetes.core.k8s:
        kubeconfig: "{{ hubspoke_spoke.kubeconfig }}"
        src: "{{ manifests }}"
        namespace: "{{ target_namespace }}"
        apply: true
        server_side_apply:
          # Shared with kubectl, so that one install of the large workload serves both.
          field_manager: kubectl
          force_conflicts: true
