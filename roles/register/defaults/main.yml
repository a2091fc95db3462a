---
hubspoke_hub: {}
hubspoke_spoke: {}
hubspoke_rancher: {}
# Not in the argument spec, whose errors would quote its passwords.
hubspoke_register: {}
hubspoke_hub_hash: ""
hubspoke_reclaim: false
