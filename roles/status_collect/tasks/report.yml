---
- name: Report on the fleet
  hubspoke.k8s.fleet_report:
    path: "{{ hubspoke_report or omit }}"
    plan: "{{ hubspoke_plan or omit }}"
  vars:
    ansible_connection: local # the host that reports may be one whose connection is at fault
  tags: [hubspoke, hubspoke_status, hubspoke_report]
