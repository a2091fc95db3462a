---
- name: Deploy only what was planned
  hosts: spokes # not localhost, which a limit would skip
  connection: local
  gather_facts: false
  tasks:
    # The plan's job leaves its id as an artifact, and AWX hands that to every later node of the workflow.
    - name: Refuse to deploy without a plan
      ansible.builtin.fail:
        msg: There is no plan to keep to. Launch the workflow "Fleet release", or pass hubspoke_plan_id.
      when: hubspoke_plan_id | default('', true) | trim == ''
      run_once: true # noqa: run-once[task]

- name: Deploy
  ansible.builtin.import_playbook: hubspoke.k8s.deploy
  vars:
    hubspoke_approved: "{{ hubspoke_plan_id }}"
