---
- name: Run a hub and spokes on loopback
  hosts: localhost
  connection: local
  gather_facts: false
  vars:
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
  tasks:
    - name: Manage the servers
      ansible.builtin.import_role:
        name: hubspoke.k8s.sandbox
        rolespec_validate: false

    - name: Show how to use the sandbox
      ansible.builtin.debug:
        msg: "Pass --inventory {{ sandbox_result.inventory | quote }} to ansible-playbook."
      when: sandbox_state == "present" and not ansible_check_mode
