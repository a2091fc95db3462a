---
# Creates or updates this project's objects in AWX. Run it from your own machine, with awx.awx installed.
- name: Configure AWX for the fleet
  hosts: localhost
  connection: local
  gather_facts: false
  vars:
    organization: Default
    repository: https://git.example.com/platform/fleet.git # replace: your copy of this project
    image: registry.example.com/platform/fleet-ee:1 # replace: built from execution-environment.yml
    slices: 2
    hub_ca_file: "{{ lookup('ansible.builtin.env', 'K8S_AUTH_SSL_CA_CERT', default=undef()) }}"
    fleet_kubeconfig_file: "{{ lookup('ansible.builtin.env', 'FLEET_KUBECONFIG', default=undef()) }}"
  vars_files:
    - surveys.yml
  tasks:
    - name: Define a credential type for the spokes
      awx.awx.credential_type:
        name: Fleet kubeconfig
        kind: cloud
        inputs:
          fields:
            - id: kubeconfig
              label: Kubeconfig
              help_text: One context for each spoke, named like its host, with certificates and keys inline.
              type: string
              multiline: true
              secret: true
          required: [kubeconfig]
        injectors:
          file:
            template: !unsafe "{{ kubeconfig }}"
          env:
            # Not KUBECONFIG: a job that lacks the hub's credential would take the current context for the hub.
            FLEET_KUBECONFIG: !unsafe "{{ tower.filename }}"

    - name: Store the spokes' credential
      awx.awx.credential:
        name: Fleet spokes
        organization: "{{ organization }}"
        credential_type: Fleet kubeconfig
        inputs:
          kubeconfig: "{{ lookup('ansible.builtin.file', fleet_kubeconfig_file) }}"

    - name: Define a credential type for repositories and SOPS
      awx.awx.credential_type:
        name: Fleet keys
        kind: cloud
        inputs:
          fields:
            - {id: token, label: Token for git over HTTPS and the registry, type: string, secret: true}
            - {id: ssh_key, label: Private key for git over SSH, type: string, multiline: true, secret: true}
            - {id: age_key, label: Private age key for SOPS, type: string, multiline: true, secret: true}
        injectors:
          file:
            template: !unsafe "{{ ssh_key }}"
          env:
            # hubspoke_repositories, in inventory/group_vars/all.yml, says which host gets the first two.
            FLEET_REPOSITORY_TOKEN: !unsafe "{{ token }}"
            FLEET_SSH_KEY_FILE: !unsafe "{{ tower.filename }}"
            SOPS_AGE_KEY: !unsafe "{{ age_key }}"

    - name: Store the sources' credential
      awx.awx.credential:
        name: Fleet sources
        organization: "{{ organization }}"
        credential_type: Fleet keys
        inputs: # each may be empty
          token: "{{ lookup('ansible.builtin.env', 'FLEET_REPOSITORY_TOKEN') }}"
          ssh_key: "{{ lookup('ansible.builtin.env', 'FLEET_SSH_KEY') }}"
          age_key: "{{ lookup('ansible.builtin.env', 'SOPS_AGE_KEY') }}"

    - name: Store the hub's credential
      awx.awx.credential:
        name: Fleet hub
        organization: "{{ organization }}"
        credential_type: OpenShift or Kubernetes API Bearer Token
        inputs:
          host: "{{ lookup('ansible.builtin.env', 'K8S_AUTH_HOST', default=undef()) }}"
          bearer_token: "{{ lookup('ansible.builtin.env', 'K8S_AUTH_API_KEY', default=undef()) }}"
          verify_ssl: true
          ssl_ca_cert: "{{ lookup('ansible.builtin.file', hub_ca_file) }}"

    - name: Register the image
      awx.awx.execution_environment:
        name: Fleet image
        organization: "{{ organization }}"
        image: "{{ image }}"

    - name: Add the project
      awx.awx.project:
        name: Fleet project
        organization: "{{ organization }}"
        scm_type: git
        scm_url: "{{ repository }}"
        scm_branch: main
        # Only the workflow syncs it. Otherwise each scheduled job could move it between a plan and its deployment.
        scm_update_on_launch: false
        default_environment: Fleet image

    - name: Add the inventory
      awx.awx.inventory:
        name: Fleet
        organization: "{{ organization }}"

    - name: Fill the inventory from the project
      awx.awx.inventory_source:
        name: Fleet clusters
        organization: "{{ organization }}"
        inventory: Fleet
        source: scm
        source_project: Fleet project
        source_path: inventory/hosts.yml
        overwrite: true
        overwrite_vars: true
        update_on_launch: false

    - name: Add the job templates
      awx.awx.job_template:
        name: "{{ item.name }}"
        organization: "{{ organization }}"
        project: Fleet project
        playbook: "{{ item.playbook }}"
        inventory: Fleet
        credentials: [Fleet hub, Fleet spokes, Fleet sources]
        job_type: "{{ item.job_type | default('run') }}"
        diff_mode: "{{ item.diff_mode | default(false) }}"
        ask_limit_on_launch: "{{ item.ask_limit_on_launch | default(false) }}"
        job_slice_count: "{{ item.job_slice_count | default(1) }}"
        extra_vars: "{{ item.extra_vars | default(omit) }}"
        survey_enabled: "{{ 'survey_spec' in item }}"
        survey_spec: "{{ item.survey_spec | default(omit) }}"
        forks: 10
        allow_simultaneous: false
      # The canaries' job has no slices, because the first job that is given a plan's id must see all clusters.
      # No template with slices asks for a limit: a slice in which the limit matches nothing fails.
      loop:
        - {name: Fleet plan, playbook: plan.yml, job_type: check, diff_mode: true}
        - {name: Fleet deploy to canaries, playbook: deploy.yml, extra_vars: {hubspoke_hold: production}}
        - {name: Fleet deploy, playbook: deploy.yml, job_slice_count: "{{ slices }}"}
        - {name: Fleet reconcile, playbook: reconcile.yml, job_slice_count: "{{ slices }}"}
        - {name: Fleet status, playbook: status.yml}
        - {name: Fleet metrics, playbook: status.yml, extra_vars: {fleet_report_name: fleet.prom}}
        - {name: Fleet history, playbook: history.yml, ask_limit_on_launch: true, survey_spec: "{{ works_survey }}"}
        - {name: Fleet pause, playbook: pause.yml, ask_limit_on_launch: true, survey_spec: "{{ pause_survey }}"}
        - {name: Fleet resume, playbook: resume.yml, ask_limit_on_launch: true, survey_spec: "{{ works_survey }}"}
        - {name: Fleet render, playbook: render.yml, survey_spec: "{{ works_survey }}"}
        - name: Fleet rollback
          playbook: rollback.yml
          ask_limit_on_launch: true
          survey_spec: "{{ rollback_survey }}"
        - name: Fleet undeploy
          playbook: undeploy.yml
          ask_limit_on_launch: true
          survey_spec: "{{ undeploy_survey }}"
      loop_control:
        label: "{{ item.name }}"

    - name: Add the release workflow
      awx.awx.workflow_job_template:
        name: Fleet release
        organization: "{{ organization }}"
        allow_simultaneous: false
        survey_enabled: true
        survey_spec: "{{ release_survey }}"

    # From last to first, because a node's successor must exist.
    - name: Chain its nodes
      awx.awx.workflow_job_template_node:
        workflow_job_template: Fleet release
        organization: "{{ organization }}"
        lookup_organization: "{{ organization }}"
        identifier: "{{ item.identifier }}"
        unified_job_template: "{{ item.runs | default(omit) }}"
        approval_node: "{{ item.approval | default(omit) }}"
        success_nodes: "{{ item.then }}"
      vars:
        nodes:
          - {identifier: sync-project, runs: Fleet project, then: [sync-inventory]}
          - {identifier: sync-inventory, runs: Fleet clusters, then: [plan]}
          - {identifier: plan, runs: Fleet plan, then: [approve]}
          - {identifier: approve, approval: {name: Deploy this plan, timeout: 86400}, then: [canaries]}
          - {identifier: canaries, runs: Fleet deploy to canaries, then: [go-on]}
          - {identifier: go-on, approval: {name: Go on to production, timeout: 86400}, then: [deploy]}
          - {identifier: deploy, runs: Fleet deploy, then: []}
      loop: "{{ nodes | reverse | list }}"
      loop_control:
        label: "{{ item.identifier }}"

    - name: Repair drift every ten minutes
      awx.awx.schedule:
        name: Keep the fleet in sync
        organization: "{{ organization }}"
        unified_job_template: Fleet reconcile
        rrule: DTSTART:20260101T000000Z RRULE:FREQ=MINUTELY;INTERVAL=10

    - name: Write the metrics in between
      awx.awx.schedule:
        name: Watch the fleet
        organization: "{{ organization }}"
        unified_job_template: Fleet metrics
        rrule: DTSTART:20260101T000500Z RRULE:FREQ=MINUTELY;INTERVAL=10
