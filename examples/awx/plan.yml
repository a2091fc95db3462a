---
- name: Make sure that this is only a plan
  hosts: spokes
  connection: local
  gather_facts: false
  tasks:
    - name: Refuse to deploy under the name of a plan
      ansible.builtin.fail:
        msg: plan.yml needs check mode. Set the job type to Check, or pass --check.
      when: not ansible_check_mode
      run_once: true # noqa: run-once[task]

# Its id becomes the artifact hubspoke_plan_id, which deploy.yml keeps to.
- name: Plan
  ansible.builtin.import_playbook: hubspoke.k8s.deploy
