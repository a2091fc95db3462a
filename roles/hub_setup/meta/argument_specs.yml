---
argument_specs:
  main:
    short_description: Set up the hub and register each host as a spoke
    description: >-
      Installs what the hub needs, then registers the host under its inventory name and binds it to the hub.
    options:
      hubspoke_hub:
        description: The connection to the hub, as the modules take it.
        type: dict
        default: {}
      hubspoke_spoke:
        description: The connection to this host's cluster, as the modules take it.
        type: dict
        default: {}
      hubspoke_hub_hash:
        description: The hub's hubHash, if it is not to be the SHA-256 of the hub's URL. It can be set only once.
        type: str
        default: ""
      hubspoke_reclaim:
        description: Bind the selected spokes to this hub anew, after a cluster or the hub was rebuilt.
        type: bool
        default: false
