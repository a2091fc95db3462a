---
hubspoke_hub: {}
hubspoke_spoke: {}
hubspoke_argocd_namespace: argocd
hubspoke_argocd_health_state: present
