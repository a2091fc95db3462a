---
- name: Note what is planned
  hosts: spokes
  connection: local
  gather_facts: false
  tasks:
    - name: Refuse to deploy under the name of a plan
      ansible.builtin.fail:
        msg: plan.yml needs check mode. Set the job type to Check, or pass --check.
      when: not ansible_check_mode
      run_once: true # noqa: run-once[task]

    - name: Hand the project's revision to the later nodes of the workflow
      ansible.builtin.set_stats:
        data:
          fleet_planned_revision: "{{ awx_project_revision | default('') }}"
        aggregate: false
      run_once: true # noqa: run-once[task]

- name: Plan
  ansible.builtin.import_playbook: hubspoke.k8s.deploy
