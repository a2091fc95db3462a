---
argument_specs:
  main:
    short_description: Take over workloads that already run on each host
    description: >-
      Promotes each entry of hubspoke_promote from the host's cluster to the hub. An entry that names a cluster applies
      to that one alone.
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
      hubspoke_promote:
        description: What to promote from the host. Each entry has the options of the promote module.
        type: list
        default: []
      hubspoke_dependency_rules:
        description: The references of custom kinds, as the promote module takes them.
        type: list
        default: []
