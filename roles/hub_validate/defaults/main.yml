---
hubspoke_hub: {}
hubspoke_spoke: {}
hubspoke_project: default
hubspoke_prune_works: false
# Not in the argument spec, which would template every entry for every host.
hubspoke_works: []
