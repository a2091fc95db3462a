---
- name: Collect and report
  block:
    - name: Collect the status
      ansible.builtin.import_tasks: collect.yml
  always:
    - name: Report on the fleet
      ansible.builtin.import_tasks: report.yml
