---
argument_specs:
  main:
    short_description: Run a pass on each host
    description: >-
      Applies the works that the hub holds for the host, prunes, waits as asked, and writes their status back.
    options:
      hubspoke_hub:
        description: The connection to the hub, as the modules take it.
        type: dict
        default: {}
      hubspoke_spoke:
        description: The connection to this host's cluster, as the modules take it.
        type: dict
        default: {}
      hubspoke_wait:
        description: What to wait for. With hubspoke_serial or hubspoke_rollback, auto is healthy, else available.
        type: str
        default: auto
        choices: [auto, none, applied, available, healthy]
      hubspoke_wait_timeout:
        description: Seconds to wait.
        type: int
        default: 300
      hubspoke_rollback:
        description: Put a cluster that failed its wait back on its previous revision.
        type: bool
        default: false
      hubspoke_evict_after:
        description: Seconds after which the objects of a work that vanished from the hub are removed. Never if unset.
        type: raw
      hubspoke_watcher_crd:
        description: Install the Watcher CRD on spokes that have none, even if no work lists a Watcher.
        type: bool
        default: false
