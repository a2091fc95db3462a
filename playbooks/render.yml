---
- name: Write what each cluster would get
  hosts: spokes
  connection: local
  gather_facts: false
  tags: [hubspoke, hubspoke_render]
  tasks:
    - name: Write its manifests
      hubspoke.k8s.work_render:
        dest: "{{ hubspoke_render_dir | default('') }}"
        project: "{{ hubspoke_project | default(omit) }}"
        lock: "{{ hubspoke_lock | default(omit, true) }}"
        only: "{{ hubspoke_only | default(omit) }}"
