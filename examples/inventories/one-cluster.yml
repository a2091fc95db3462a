---
# The hub is also the only spoke: the one context of KUBECONFIG, or the one named cluster1.
all:
  vars:
    hubspoke_hub:
      kubeconfig: "{{ lookup('ansible.builtin.env', 'KUBECONFIG', default=undef()) }}"
spokes:
  hosts:
    cluster1:
      hubspoke_spoke: "{{ hubspoke_hub }}"
