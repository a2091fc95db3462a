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
      hubspoke_history:
        description: How many earlier revisions of each work to keep on the hub.
        type: int
        default: 5
      hubspoke_wait:
        description: What to wait for. With hubspoke_serial or hubspoke_rollback, auto is healthy, else available.
        type: str
        default: auto
        choices: [auto, none, applied, available, healthy]
      hubspoke_rollback:
        description: Put a cluster that failed its wait back on its previous revision.
        type: bool
        default: false
