---
hubspoke_hub: {}
hubspoke_spoke: {}
hubspoke_rancher: {}
hubspoke_register: {}
hubspoke_hub_hash: ""
hubspoke_reclaim: false
