---
# The plays of deploy.yml in check mode, which import_playbook cannot turn on.
- name: Plan the hub's set-up
  hosts: spokes
  connection: local
  gather_facts: false
  check_mode: true
  tags: [hubspoke, hubspoke_plan]
  tasks:
    - name: Set up the hub
      ansible.builtin.import_tasks: ../roles/deploy/tasks/hub.yml

- name: Plan the deployment to the spokes
  hosts: spokes
  connection: local
  gather_facts: false
  check_mode: true
  tags: [hubspoke, hubspoke_plan]
  strategy: ansible.builtin.linear # batches and stages need it
  tasks:
    - name: Deploy to the spokes
      ansible.builtin.import_tasks: ../roles/deploy/tasks/spokes.yml
