---
- name: Set up the hub
  hubspoke.k8s.hub:
    hub: "{{ hubspoke_register.hub | default(hubspoke_hub) or omit }}"
    hub_hash: "{{ hubspoke_hub_hash }}"
  run_once: true # noqa: run-once[task]

- name: Push the registration
  hubspoke.k8s.push_registration:
    hub: "{{ hubspoke_hub or omit }}"
    spoke: "{{ hubspoke_spoke or omit }}"
    rancher: "{{ hubspoke_rancher or omit }}"
    reclaim: "{{ hubspoke_reclaim }}"
    entry: "{{ hubspoke_register }}"
  register: hubspoke_pushed

- name: Say what is awaited
  ansible.builtin.debug:
    msg: "Waiting: {{ hubspoke_pushed.waiting_for }}"
  when: hubspoke_pushed.outcome | default('') == 'waiting'

# By the route that the push took, so that deploy refuses a connection that leads anywhere else.
- name: Register the spoke
  hubspoke.k8s.managed_cluster:
    hub: "{{ hubspoke_register.hub | default(hubspoke_hub) or omit }}"
    cluster: "{{ hubspoke_register.cluster | default(omit) }}"
    spoke: >-
      {{ (hubspoke_given_spoke or omit)
         if hubspoke_pushed.route == 'direct'
           or hubspoke_given_spoke.capi_cluster | default('') == hubspoke_pushed.target
         else {'capi_cluster': hubspoke_pushed.target} if hubspoke_pushed.route == 'capi'
         else (hubspoke_given_spoke if hubspoke_given_spoke.rancher is defined else {}) | combine(
           {'rancher': (hubspoke_given_rancher or hubspoke_given_spoke.rancher)
                       | combine({'cluster_id': hubspoke_pushed.target})}) }}
    verify_spoke: true
    reclaim: "{{ hubspoke_register.reclaim | default(hubspoke_reclaim) }}"
  vars:
    hubspoke_given_spoke: "{{ hubspoke_register.spoke | default(hubspoke_spoke) }}"
    hubspoke_given_rancher: "{{ hubspoke_register.rancher | default(hubspoke_rancher) }}"
  when: hubspoke_pushed.outcome | default('') in ['pushed', 'unchanged']
