---
hubspoke_hub: {}
hubspoke_spoke: {}
hubspoke_wait: auto
hubspoke_wait_timeout: 300
hubspoke_evict_after: null
