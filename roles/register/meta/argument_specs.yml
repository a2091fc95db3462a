---
argument_specs:
  main:
    short_description: Push each host's registration and bind it to the hub
    description: >-
      Pushes the host's registration through Cluster API, Rancher or its own connection, then registers it on the hub,
      ready for deploy. A host that is still waiting says so and does not fail.
    options:
      hubspoke_hub:
        description: The connection to the hub, as the modules take it.
        type: dict
        default: {}
      hubspoke_spoke:
        description: The connection to this host's cluster, as the modules take it.
        type: dict
        default: {}
      hubspoke_rancher:
        description: The connection to Rancher, as the push_registration module takes it.
        type: dict
        default: {}
      hubspoke_register:
        description: Options of the push_registration module.
        type: dict
        default: {}
      hubspoke_hub_hash:
        description: The hub_hash option of the hub module.
        type: str
        default: ""
      hubspoke_reclaim:
        description: Bind a cluster anew, although it or the hub remembers another partner.
        type: bool
        default: false
