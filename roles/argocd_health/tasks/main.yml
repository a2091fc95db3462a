---
- name: Set the health rule for Watchers
  hubspoke.k8s.argocd_health:
    namespace: "{{ hubspoke_argocd_namespace }}"
    state: "{{ hubspoke_argocd_health_state }}"
  connection: local
  tags: [hubspoke, hubspoke_argocd]
