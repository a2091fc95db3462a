---
# A GitHub Actions workflow: copy it to .github/workflows/. A pull request gets its plan as a comment.
# A merge is planned again and deployed by that plan's id, and waits for a person only if the plan has a risk.
# Create the environments `reviewed`, with required reviewers, and `unattended`, without.
name: Fleet
"on":
  pull_request:
  push:
    branches: [main]
concurrency: fleet-${{ github.ref }}
permissions:
  contents: read
defaults:
  run:
    shell: bash

jobs:
  plan:
    runs-on: [self-hosted] # replace: a runner that has the collection and the kubeconfigs, and reaches the clusters
    permissions:
      contents: read
      pull-requests: write
    outputs:
      id: ${{ steps.decide.outputs.id }}
      environment: ${{ steps.decide.outputs.environment }}
    steps:
      - uses: actions/checkout@v4
      - name: Plan
        run: |
          ansible-playbook -i inventory.yml hubspoke.k8s.plan -e hubspoke_plan=plan.json
          ansible-playbook -i inventory.yml hubspoke.k8s.plan -e hubspoke_plan=plan.md
      - name: Decide whether to ask a person
        id: decide
        run: |
          id=$(jq -er 'select(.complete) | .id | select(. != "")' plan.json)
          grep -qF -- "$id" plan.md # the plan that people read is the one that is deployed
          environment=$(jq -r 'if (.risk_counts | add) == 0 then "unattended" else "reviewed" end' plan.json)
          printf 'id=%s\nenvironment=%s\n' "$id" "$environment" >> "$GITHUB_OUTPUT"
          cat plan.md >> "$GITHUB_STEP_SUMMARY"
      - name: Comment on the pull request
        if: github.event_name == 'pull_request'
        run: gh pr comment "$NUMBER" --body-file plan.md
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.number }}

  deploy:
    if: github.event_name == 'push'
    needs: plan
    runs-on: [self-hosted] # replace
    environment: ${{ needs.plan.outputs.environment }}
    steps:
      - uses: actions/checkout@v4
      - name: Deploy what was planned
        run: ansible-playbook -i inventory.yml hubspoke.k8s.deploy -e "hubspoke_approved=$PLAN_ID"
        env:
          PLAN_ID: ${{ needs.plan.outputs.id }}
