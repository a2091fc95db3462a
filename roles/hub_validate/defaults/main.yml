---
hubspoke_hub: {}
hubspoke_spoke: {}
hubspoke_project: default
hubspoke_store_namespace: ""
hubspoke_prune_works: false
hubspoke_history: 5
hubspoke_rerender: false
hubspoke_redeploy: false
hubspoke_wait: auto
hubspoke_rollback: false
hubspoke_only: null
hubspoke_lock: ""
hubspoke_max_deletions: null
hubspoke_release_info: {}
hubspoke_secrets: auto
# Not in the argument spec, which would template every entry for every host.
hubspoke_works: []
# Not in the argument spec, whose errors would quote its passwords.
hubspoke_repositories: []
