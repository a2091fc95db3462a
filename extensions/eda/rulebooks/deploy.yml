---
- name: Deploy URLs as they change
  hosts: spokes
  sources:
    - hubspoke.k8s.urls:
        urls: "{{ hubspoke_urls }}"
        repositories: "{{ hubspoke_repositories | default([]) }}"
        interval: "{{ hubspoke_interval | default(60) }}"
        resync: "{{ hubspoke_resync | default(600) }}"
  rules:
    - name: Deploy to the clusters concerned
      condition: event.hubspoke.reason is defined
      action:
        run_playbook:
          name: hubspoke.k8s.deploy
