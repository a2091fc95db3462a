---
argument_specs:
  main:
    short_description: Validate and publish each host's works
    description: >-
      Reads the entries of hubspoke_works that select the host, reports all their faults at once, and publishes them on
      the hub if there are none. Each entry has a clusters pattern and the options of the manifestwork module.
    options:
      hubspoke_hub:
        description: The connection to the hub, as the modules take it.
        type: dict
        default: {}
      hubspoke_spoke:
        description: The connection to this host's cluster, as the modules take it.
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
