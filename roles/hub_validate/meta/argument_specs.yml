---
argument_specs:
  main:
    short_description: Validate and publish each host's works
    description:
      - Reads the entries of C(hubspoke_works) that select the host, reports all their faults at once, and publishes
        them on the hub if there are none. P(hubspoke.k8s.spoke_apply#role) then delivers them.
      - C(hubspoke_works) is a list, empty by default. Each entry has C(clusters), an inventory pattern, and the
        options of M(hubspoke.k8s.manifestwork). It is not listed below, because Ansible would then template every
        entry for every host.
      - The host must be registered, as by P(hubspoke.k8s.hub_setup#role).
    author: The hubspoke.k8s maintainers (!UNKNOWN)
    seealso:
      - module: hubspoke.k8s.work_publish
    options:
      hubspoke_hub:
        description:
          - The connection to the hub, with the keys of O(hubspoke.k8s.hub#module:hub).
          - If empty, that of C(K8S_AUTH_*), else the one that kubectl would use.
        type: dict
        default: {}
      hubspoke_spoke:
        description:
          - The connection to this host's cluster, with the keys of O(hubspoke.k8s.work_apply#module:spoke).
          - If empty, the context named like the host, in the kubeconfig that kubectl would use.
        type: dict
        default: {}
      hubspoke_project:
        description: Keeps two projects on one hub from removing or overwriting each other's works.
        type: str
        default: default
      hubspoke_prune_works:
        description: Remove the project's works that are no longer declared for a cluster. Otherwise, warn.
        type: bool
        default: false
      hubspoke_history:
        description: How many earlier revisions of each work to keep on the hub.
        type: int
        default: 5
      hubspoke_wait:
        description:
          - What the pass will wait for, so that a work whose health a klusterlet cannot report is refused now.
          - V(auto) is V(healthy) with O(hubspoke_serial) or O(hubspoke_rollback), and otherwise V(available).
        type: str
        default: auto
        choices: [auto, none, applied, available, healthy]
      hubspoke_serial:
        description:
          - Set it when the play goes batch by batch, which makes O(hubspoke_wait=auto) mean V(healthy).
          - The role makes no batches. In a play of your own, set C(serial) too.
        type: raw
      hubspoke_rollback:
        description:
          - Put a cluster that failed its wait back on its previous revision. The host still fails.
          - P(hubspoke.k8s.hub_validate#role) and P(hubspoke.k8s.spoke_apply#role) need the same value, in one run.
        type: bool
        default: false
    examples: |
      - name: Publish the shop and deliver it
        hosts: spokes
        gather_facts: false
        roles:
          - role: hubspoke.k8s.hub_validate
            hubspoke_works:
              - name: shop
                clusters: prod
                namespace: shop
                create_namespace: true
                src: manifests/shop/
          - role: hubspoke.k8s.spoke_apply
