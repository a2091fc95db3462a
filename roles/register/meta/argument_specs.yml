---
argument_specs:
  main:
    short_description: Push each host's registration and bind it to the hub
    version_added: 0.1.0
    description:
      - Sets up the hub, pushes the host's registration through Cluster API, Rancher or its own connection, then
        registers it on the hub, ready for deploy.
      - A host that is still waiting says so and does not fail, unless C(hubspoke_register) has a C(wait_timeout).
      - C(hubspoke_register) is a dictionary, empty by default, of the options of M(hubspoke.k8s.push_registration).
      - C(hubspoke_hub) is a connection, empty by default, as for O(hubspoke.k8s.hub#module:hub).
      - C(hubspoke_spoke) is a connection, empty by default, as for O(hubspoke.k8s.work_apply#module:spoke).
      - C(hubspoke_rancher) is a connection, empty by default, as for O(hubspoke.k8s.push_registration#module:rancher).
    author: The hubspoke.k8s maintainers
    seealso:
      - module: hubspoke.k8s.push_registration
    options:
      hubspoke_hub_hash:
        description: The hub's C(hubHash), if it is not to be the SHA-256 of the hub's URL. It can be set only once.
        type: str
        default: ""
      hubspoke_reclaim:
        description: Bind a cluster anew, although it or the hub remembers another partner.
        type: bool
        default: false
    examples: |
      - name: Give new Cluster API clusters their pull secret, and register them
        hosts: spokes
        gather_facts: false
        roles:
          - role: hubspoke.k8s.register
            vars:
              hubspoke_spoke:
                capi_cluster: "fleet/{{ inventory_hostname }}"
              hubspoke_register:
                copy_secrets:
                  - src: fleet/registry
                    namespace: kube-system
                wait_timeout: 600
