---
# A kubeconfig for each cluster.
all:
  vars:
    hubspoke_hub:
      kubeconfig: "{{ lookup('ansible.builtin.env', 'HUB_KUBECONFIG', default=undef()) }}"
spokes:
  hosts:
    cluster1:
      hubspoke_spoke:
        kubeconfig: "{{ lookup('ansible.builtin.env', 'SPOKE_KUBECONFIG', default=undef()) }}"
