---
# An answer is an extra variable, and outranks the inventory even when it is empty. So a question about a variable that
# the inventory may set is required.
release_survey:
  name: Release
  description: The answers hold for the plan and for the deployment.
  spec:
    - variable: hubspoke_serial
      question_name: Batches
      question_description: Clusters at a time, within each job slice.
      type: multiplechoice
      choices: ["[1, 25%, 100%]", "1", "100%"]
      default: "[1, 25%, 100%]"
      required: true
    - variable: hubspoke_wait_timeout
      question_name: Seconds to wait for a cluster to be healthy
      type: integer
      min: 1
      max: 3600
      default: 300
      required: true
    - variable: hubspoke_rollback
      question_name: Put back a cluster that fails?
      type: multiplechoice
      choices: ["true", "false"]
      default: "true"
      required: true
    - variable: hubspoke_prune_works
      question_name: Remove works that are no longer listed?
      type: multiplechoice
      choices: ["true", "false"]
      default: "false"
      required: true

rollback_survey:
  name: Rollback
  description: Without answers, each cluster's latest deployment is taken back.
  spec:
    - variable: hubspoke_rollback_works
      question_name: Works
      question_description: Names, such as shop, preview
      type: text
      min: 0
      max: 1024
      default: ""
      required: false
    - variable: hubspoke_revision
      question_name: Revision
      question_description: Each cluster numbers its own. "Fleet status" shows them.
      type: integer
      min: 1
      max: 1000000
      required: false
