---
# The address and the token come from the credential "Fleet hub".
hubspoke_hub:
  validate_certs: true

hubspoke_spoke:
  kubeconfig: "{{ lookup('ansible.builtin.env', 'FLEET_KUBECONFIG', default=undef()) }}"
  context: "{{ inventory_hostname }}"

hubspoke_stages:
  - {name: canary, clusters: canary} # add `soak: 10m` to have them stay healthy for a while
  - {name: production, serial: [1, 25%, 100%]}
hubspoke_rollback_scope: fleet

# The token and the key come from the credential "Fleet sources". An entry counts only once a work names its host.
hubspoke_repositories:
  - url: https://git.example.com # replace
    username: deployer
    password: "{{ lookup('ansible.builtin.env', 'FLEET_REPOSITORY_TOKEN') }}"
  - url: ssh://git@git.example.com # replace
    ssh_key: "{{ lookup('ansible.builtin.env', 'FLEET_SSH_KEY_FILE') }}"
    known_hosts: known_hosts # replace: a file in the project, with the server's keys
  - url: oci://registry.example.com # replace
    username: deployer
    password: "{{ lookup('ansible.builtin.env', 'FLEET_REPOSITORY_TOKEN') }}"

# With a work from a repository, set this, run the playbook hubspoke.k8s.lock on your own machine, and commit the file.
# The plan, the canaries and every slice then get the same commits.
# hubspoke_lock: hubspoke.lock

hubspoke_works:
  - name: shop
    namespace: shop
    create_namespace: true
    src: manifests/shop/

  - name: preview
    clusters: canary
    namespace: shop
    create_namespace: true
    src: manifests/preview.yaml

# A job's own files vanish with it. To keep reports, name a volume that is mounted into the jobs.
fleet_report_dir: ""
# Each slice is a job, and reports on its own clusters.
fleet_report_name: job-{{ awx_job_id }}.html
hubspoke_report: "{{ fleet_report_dir and fleet_report_dir ~ '/' ~ fleet_report_name }}"
hubspoke_plan: "{{ fleet_report_dir and fleet_report_dir ~ '/plan-' ~ awx_job_id ~ '.html' }}"
hubspoke_render_dir: "{{ fleet_report_dir or '.' }}/rendered"
