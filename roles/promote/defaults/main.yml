---
hubspoke_hub: {}
hubspoke_spoke: {}
hubspoke_project: default
# Not in the argument spec, whose errors would quote its passwords.
hubspoke_promote: []
hubspoke_dependency_rules: []
hubspoke_secrets: auto
