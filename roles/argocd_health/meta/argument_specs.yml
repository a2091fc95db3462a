---
argument_specs:
  main:
    short_description: Teach Argo CD the health of Watcher objects
    version_added: 0.1.0
    description:
      - Adds the health rule for Watchers to C(argocd-cm) on the host's cluster, and keeps its other keys.
      - C(hubspoke_hub) is a connection, empty by default, as for O(hubspoke.k8s.hub#module:hub).
      - C(hubspoke_spoke) is a connection, empty by default, as for O(hubspoke.k8s.work_apply#module:spoke).
    author: The hubspoke.k8s maintainers
    seealso:
      - module: hubspoke.k8s.argocd_health
    options:
      hubspoke_argocd_namespace:
        description: The namespace that Argo CD runs in.
        type: str
        default: argocd
      hubspoke_argocd_health_state:
        description: Whether the rule is there.
        type: str
        choices: [present, absent]
        default: present
    examples: |
      - name: Let Watchers gate the sync waves of Argo CD
        hosts: spokes
        gather_facts: false
        roles:
          - role: hubspoke.k8s.argocd_health
            hubspoke_argocd_namespace: gitops
