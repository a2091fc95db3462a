---
# An answer is an extra variable, and outranks the inventory even when it is empty. So a question about a variable that
# the inventory may set is required.
works_question: &works
  variable: hubspoke_only
  question_name: Works
  question_description: Names, such as shop, preview. All works if blank.
  type: text
  min: 0
  max: 1024
  default: ""
  required: false

works_survey:
  name: Works
  description: ""
  spec: [*works]

release_survey:
  name: Release
  description: The answers hold for the plan and for the deployment.
  spec:
    - *works
    - variable: hubspoke_max_deletions
      question_name: Objects that may be deleted on one cluster
      question_description: A number, or a percentage.
      type: text
      min: 1
      max: 9
      default: 25%
      required: true
    - variable: hubspoke_wait_timeout
      question_name: Seconds to wait for a cluster to be healthy
      type: integer
      min: 1
      max: 3600
      default: 300
      required: true
    - variable: hubspoke_rollback
      question_name: Roll the release back everywhere if it fails?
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
  description: Without answers, each cluster's latest deployment is rolled back.
  spec:
    - *works
    - variable: hubspoke_rollback_to
      question_name: Version or commit
      question_description: '"Fleet history" shows them.'
      type: text
      min: 0
      max: 500
      default: ""
      required: false
    - variable: hubspoke_revision
      question_name: Revision
      question_description: Each cluster numbers its own. "Fleet status" shows them.
      type: integer
      min: 1
      max: 1000000
      required: false

pause_survey:
  name: Pause
  description: No job writes to what is paused.
  spec:
    - *works
    - variable: hubspoke_reason
      question_name: Why
      type: text
      min: 1
      max: 500
      required: true
    - variable: hubspoke_for
      question_name: For how long
      question_description: Such as 2h. Until it is resumed if blank.
      type: text
      min: 0
      max: 20
      default: ""
      required: false

undeploy_survey:
  name: Undeploy
  description: Removes the works from the hub.
  spec:
    - *works
    - variable: hubspoke_orphan
      question_name: Leave their objects running?
      type: multiplechoice
      choices: ["true", "false"]
      default: "true"
      required: true
