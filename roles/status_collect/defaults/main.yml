---
hubspoke_hub: {}
hubspoke_spoke: {}
