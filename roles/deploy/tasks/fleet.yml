---
- name: Stop after a failed batch
  ansible.builtin.meta: end_play
  when:
    - ansible_play_hosts | length < ansible_play_hosts_all | length
    - >-
      ansible_play_batch | length < ansible_play_hosts | length
      or hubspoke_serial | default(0) | hubspoke.k8s.batches is truthy
  tags: [always]

- name: Deploy
  connection: local
  tags: [hubspoke, hubspoke_deploy]
  block:
    - name: Read each cluster's variables
      hubspoke.k8s.fleet_prepare:
        operation: deploy
      # The playbooks may have read them all in one task. Even a skipped task costs a worker for each host.
      when: not _hubspoke_is_prepared | default(false)
      run_once: "{{ _hubspoke_is_prepared | default(false) }}" # noqa: run-once[task]

    - name: Register, publish and apply
      hubspoke.k8s.fleet_run:
        operation: deploy
        all_hosts: true
      run_once: true # noqa: run-once[task]

    - name: Return each cluster's result
      hubspoke.k8s.fleet_run:
        operation: deploy
      register: hubspoke_result
  always:
    - name: Report
      ansible.builtin.import_role:
        name: hubspoke.k8s.status_collect
        tasks_from: report
        rolespec_validate: false
      run_once: true # noqa: run-once[task]
