---
hubspoke_hub: {}
hubspoke_spoke: {}
hubspoke_report: ""
