---
all:
  vars:
    sandbox_dir: "{{ lookup('ansible.builtin.env', 'MOLECULE_EPHEMERAL_DIRECTORY') }}/sandbox"
    hubspoke_hub:
      kubeconfig: "{{ sandbox_dir }}/hub.kubeconfig"
spokes:
  hosts:
    cluster1:
    cluster2:
  vars:
    hubspoke_spoke:
      kubeconfig: "{{ sandbox_dir }}/fleet.kubeconfig"
