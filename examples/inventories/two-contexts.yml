---
# One kubeconfig (KUBECONFIG, else ~/.kube/config) with a context for each cluster.
all:
  vars:
    hubspoke_hub:
      context: "{{ lookup('ansible.builtin.env', 'HUB_KUBECONFIG_CONTEXT', default=undef()) }}"
spokes:
  hosts:
    cluster1:
      hubspoke_spoke:
        context: "{{ lookup('ansible.builtin.env', 'SPOKE_KUBECONFIG_CONTEXT', default=undef()) }}"
