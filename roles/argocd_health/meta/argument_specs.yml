---
argument_specs:
  main:
    short_description: Teach Argo CD the health of Watcher objects
    description: Adds the health rule for Watchers to C(argocd-cm) on the host's cluster, and keeps its other keys.
    options:
      hubspoke_hub:
        description: The connection to the hub, as the modules take it. If given, a registered spoke is verified first.
        type: dict
        default: {}
      hubspoke_spoke:
        description: The connection to this host's cluster, as the modules take it.
        type: dict
        default: {}
      hubspoke_argocd_namespace:
        description: The namespace that Argo CD runs in.
        type: str
        default: argocd
      hubspoke_argocd_health_state:
        description: Whether the rule is there.
        type: str
        choices: [present, absent]
        default: present
