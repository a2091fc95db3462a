---
hubspoke_hub: {}
hubspoke_spoke: {}
hubspoke_hub_hash: ""
hubspoke_reclaim: false
