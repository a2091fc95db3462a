---
argument_specs:
  main:
    short_description: Set up the hub and register each host as a spoke
    version_added: 0.1.0
    description:
      - Installs what the hub needs, then registers the host under its inventory name and binds it to the hub.
      - Afterwards C(hubspoke_result) holds what M(hubspoke.k8s.managed_cluster) returned for the host.
      - C(hubspoke_hub) is a connection, empty by default, as for O(hubspoke.k8s.hub#module:hub).
      - C(hubspoke_spoke) is a connection, empty by default, as for O(hubspoke.k8s.work_apply#module:spoke).
    author: The hubspoke.k8s maintainers
    seealso:
      - module: hubspoke.k8s.hub
      - module: hubspoke.k8s.managed_cluster
    options:
      hubspoke_hub_hash:
        description: The hub's C(hubHash), if it is not to be the SHA-256 of the hub's URL. It can be set only once.
        type: str
        default: ""
      hubspoke_reclaim:
        description: Bind the selected spokes to this hub anew, after a cluster or the hub was rebuilt.
        type: bool
        default: false
    examples: |
      - name: Set up the hub and register the spokes
        hosts: spokes
        gather_facts: false
        roles:
          - role: hubspoke.k8s.hub_setup
            vars:
              hubspoke_hub:
                kubeconfig: hub.kubeconfig
              hubspoke_spoke:
                kubeconfig: fleet.kubeconfig
