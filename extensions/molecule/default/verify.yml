---
- name: Check the result with kubectl
  hosts: spokes
  connection: local
  gather_facts: false
  vars:
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    kubectl: "{{ (sandbox_dir ~ '/bin/kubectl') | quote }} --cache-dir {{ (sandbox_dir ~ '/.servers/cache') | quote }}"
  environment:
    KUBECONFIG: "{{ sandbox_dir }}/fleet.kubeconfig"
  tasks:
    - name: The hub reports every work as available
      ansible.builtin.command: >-
        {{ kubectl }} --context hub --namespace {{ inventory_hostname }}
        wait manifestworks --all --for condition=Available --timeout 10s
      changed_when: false

    - name: Read the greeter's objects
      ansible.builtin.command: >-
        {{ kubectl }} --context {{ inventory_hostname }} --namespace greeter
        get deployment/greeter service/greeter configmap/greeter-page
        --output "jsonpath={.items[*].metadata.ownerReferences[*].kind}"
      changed_when: false
      register: owners

    - name: Read the placed ConfigMap
      ansible.builtin.command: >-
        {{ kubectl }} --context {{ inventory_hostname }} --namespace default
        get configmap/placed --ignore-not-found --output "jsonpath={.data.cluster}"
      changed_when: false
      register: placed

    - name: Each object belongs to its work, and placement was followed
      ansible.builtin.assert:
        that:
          - owners.stdout.split() == ["AppliedManifestWork"] * 3
          - placed.stdout == ("cluster1" if inventory_hostname == "cluster1" else "")
        fail_msg: "Owners: {{ owners.stdout }}. ConfigMap placed: {{ placed.stdout }}."
        quiet: true
