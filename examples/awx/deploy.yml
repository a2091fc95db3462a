---
- name: Deploy only what was planned
  hosts: spokes # not localhost, which a limit would skip
  connection: local
  gather_facts: false
  tasks:
    # Someone may sync the project while the approval waits. Outside AWX, neither variable is set.
    - name: Refuse another revision of the project
      ansible.builtin.fail:
        msg: >-
          The project is at {{ awx_project_revision | default('no revision') }}, but the plan was for
          {{ fleet_planned_revision | default('none') }}. Launch the workflow "Fleet release" for a new plan.
      when: fleet_planned_revision | default('') != awx_project_revision | default('')
      run_once: true # noqa: run-once[task]

- name: Deploy
  ansible.builtin.import_playbook: hubspoke.k8s.deploy
