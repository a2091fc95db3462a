---
- name: Put works back on an earlier revision
  hosts: spokes
  connection: local
  gather_facts: false
  tags: [hubspoke, hubspoke_rollback]
  vars:
    hubspoke_at_once: "{{ hubspoke_parallel | default(50) }}"
  tasks:
    - name: Roll back
      block:
        - name: Restore the revision and apply it
          hubspoke.k8s.work_rollback:
            hub: "{{ hubspoke_hub | default(omit) }}"
            spoke: "{{ hubspoke_spoke | default(omit) }}"
            project: "{{ hubspoke_project | default(omit) }}"
            history: "{{ hubspoke_history | default(omit) }}"
            works: "{{ hubspoke_rollback_works | default(omit, true) }}"
            revision: "{{ hubspoke_revision | default(omit, true) }}"
            to: "{{ hubspoke_rollback_to | default(omit) }}"
            reason: "{{ hubspoke_reason | default(omit) }}"
            only: "{{ hubspoke_only | default(omit) }}"
            plan: "{{ hubspoke_plan | default('') is truthy }}"
            max_deletions: "{{ hubspoke_max_deletions | default(omit) }}"
            release_info: "{{ hubspoke_release_info | default(omit) }}"
            secrets: "{{ hubspoke_secrets | default(omit) }}"
            wait: "{{ hubspoke_wait | default('auto') }}"
            wait_timeout: "{{ hubspoke_wait_timeout | default(omit) }}"
            field_managers: "{{ hubspoke_field_managers | default(omit) }}"
            health_scripts: "{{ hubspoke_health_scripts | default(omit) }}"
            staged: >-
              {{ hubspoke_serial | default(0) | hubspoke.k8s.batches is truthy
                 or hubspoke_stages | default(none) is truthy
                 or hubspoke_rollback | default(false) | bool }}
      always:
        - name: Report
          ansible.builtin.import_role:
            name: hubspoke.k8s.status_collect
            tasks_from: report
            rolespec_validate: false
          run_once: true # noqa: run-once[task]
