---
argument_specs:
  main:
    short_description: Collect the status of each host and report on the fleet
    description: >-
      Updates the status of the host's works from its cluster, and prints a table of the fleet. It changes no workload
      and waits for nothing.
    options:
      hubspoke_hub:
        description: The connection to the hub, as the modules take it.
        type: dict
        default: {}
      hubspoke_spoke:
        description: The connection to this host's cluster, as the modules take it.
        type: dict
        default: {}
      hubspoke_report:
        description: A file to write the fleet's report to, ending in C(.json) or C(.html).
        type: str
        default: ""
