---
- name: Serve the hub's works as they change
  hosts: spokes
  sources:
    - hubspoke.k8s.works:
        hub: "{{ hubspoke_hub | default({}) }}"
        resync: "{{ hubspoke_resync | default(600) }}"
  rules:
    - name: Reconcile the clusters concerned
      condition: event.hubspoke.reason is defined
      action:
        run_playbook:
          name: hubspoke.k8s.reconcile
