---
hubspoke_hub: {}
hubspoke_spoke: {}
hubspoke_report: ""
hubspoke_field_managers: null
hubspoke_health_scripts: ""
hubspoke_only: null
hubspoke_lock: ""
hubspoke_plan: ""
hubspoke_project: default
# Not in the argument spec, whose errors would quote its passwords.
hubspoke_repositories: []
