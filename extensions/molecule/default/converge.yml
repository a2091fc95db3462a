---
- name: Deploy the example's manifests everywhere, and a ConfigMap to one cluster
  ansible.builtin.import_playbook: hubspoke.k8s.deploy
  vars:
    hubspoke_works:
      - name: greeter
        namespace: greeter
        create_namespace: true
        src: ../../../examples/fleet/manifests/

      - name: placed
        clusters: cluster1
        manifests:
          - apiVersion: v1
            kind: ConfigMap
            metadata:
              name: placed
            data:
              cluster: "{{ inventory_hostname }}"
