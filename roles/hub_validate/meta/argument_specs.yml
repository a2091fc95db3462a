---
argument_specs:
  main:
    short_description: Publish each host's works on the hub, once they are valid
    version_added: 0.1.0
    description:
      - Publishes on the hub the entries of C(hubspoke_works) that select the host. P(hubspoke.k8s.spoke_apply#role)
        then delivers them. To validate without publishing, use the entry point C(validate).
      - It reports all their faults at once, and publishes nothing if there is one.
      - C(hubspoke_works) is a list, empty by default. Each entry has C(clusters), an inventory pattern, and the
        options of M(hubspoke.k8s.manifestwork). It is not listed below, because Ansible would then template every
        entry for every host.
      - The host must be registered, as by P(hubspoke.k8s.hub_setup#role).
      - C(hubspoke_repositories) is a list, empty by default, as for O(hubspoke.k8s.work_publish#module:repositories).
        It is not listed below, because Ansible would quote its passwords if it could not be templated.
      - Afterwards C(hubspoke_result) holds what M(hubspoke.k8s.work_publish) returned for the host.
      - C(hubspoke_hub) is a connection, empty by default, as for O(hubspoke.k8s.hub#module:hub).
      - C(hubspoke_spoke) is a connection, empty by default, as for O(hubspoke.k8s.work_apply#module:spoke).
    author: The hubspoke.k8s maintainers
    seealso:
      - module: hubspoke.k8s.work_publish
    options:
      hubspoke_project:
        description: Keeps two projects on one hub from removing or overwriting each other's works.
        type: str
        default: default
      hubspoke_store_namespace:
        description: The hub namespace for the project's Secret values and history. If empty, they stay where they are.
        type: str
        version_added: 0.3.0
        default: ""
      hubspoke_rerender:
        description: Render charts again, although they and their values are unchanged.
        type: bool
        version_added: 0.2.0
        default: false
      hubspoke_redeploy:
        description: Deliver a release that was rolled back, or that is older than the one that runs.
        type: bool
        version_added: 0.3.0
        default: false
      hubspoke_prune_works:
        description: Remove the project's works that are no longer declared for a cluster. Otherwise, warn.
        type: bool
        default: false
      hubspoke_history:
        description: How many earlier releases, and revisions of each work, to keep on the hub.
        type: int
        default: 5
      hubspoke_wait:
        description:
          - What the sync will wait for, so that a work whose health a klusterlet cannot report is refused now.
          - V(auto) is V(healthy) with O(hubspoke_serial) or O(hubspoke_rollback), and otherwise V(available).
        type: str
        default: auto
        choices: [auto, none, applied, available, healthy]
      hubspoke_windows:
        description: When it may get a new release, each with C(kind), C(schedule), C(duration) and C(timezone).
        type: raw
        version_added: 0.2.0
      hubspoke_serial:
        description:
          - Set it when the play goes batch by batch, which makes O(hubspoke_wait=auto) mean V(healthy).
          - The role makes no batches. In a play of your own, set C(serial) too.
        type: raw
      hubspoke_rollback:
        description:
          - Put a cluster that fails back on the latest earlier release that reached what the run waits for. The host
            still fails.
          - P(hubspoke.k8s.hub_validate#role) and P(hubspoke.k8s.spoke_apply#role) need not be in one run.
        type: bool
        default: false
      hubspoke_only:
        description: The names of the only works to touch, as a list or with commas. All if unset.
        type: raw
        version_added: 0.2.0
      hubspoke_max_deletions:
        description: The most objects that one run may delete on one cluster, as a number or a percentage.
        type: raw
        version_added: 0.2.0
      hubspoke_release_info:
        description: The C(version), C(commit), C(message), C(by) and C(url) of the release. From git and AWX if unset.
        type: dict
        version_added: 0.2.0
        default: {}
      hubspoke_secrets:
        description: V(auto) keeps the values of Secrets out of the works on the hub where it can. V(inline) never does.
        type: str
        version_added: 0.2.0
        default: auto
        choices: [auto, inline]
      hubspoke_lock:
        description: The path of a lock file. Only what it pins is delivered.
        type: str
        version_added: 0.3.0
        default: ""
    examples: |
      - name: Publish the shop and deliver it
        hosts: spokes
        gather_facts: false
        roles:
          - role: hubspoke.k8s.hub_validate
            vars:
              hubspoke_works:
                - name: shop
                  clusters: prod
                  namespace: shop
                  create_namespace: true
                  src: manifests/shop/
          - role: hubspoke.k8s.spoke_apply
  validate:
    short_description: Validate each host's works, without any cluster
    version_added: 0.2.0
    description:
      - Reads the entries of C(hubspoke_works) that select the host, and reports all their faults at once. It needs no
        connection and no credentials, and writes nothing.
      - C(hubspoke_repositories) is a list, empty by default, as for O(hubspoke.k8s.work_publish#module:repositories).
        It is not listed below, because Ansible would quote its passwords if it could not be templated.
      - Afterwards C(hubspoke_result) holds what M(hubspoke.k8s.work_validate) returned for the host.
    author: The hubspoke.k8s maintainers
    seealso:
      - module: hubspoke.k8s.work_validate
    options:
      hubspoke_project:
        description: Keeps two projects on one hub from removing or overwriting each other's works.
        type: str
        default: default
      hubspoke_only:
        description: The names of the only works to touch, as a list or with commas. All if unset.
        type: raw
      hubspoke_lock:
        description: The path of a lock file. Only what it pins is delivered.
        type: str
        version_added: 0.3.0
        default: ""
    examples: |
      - name: Validate the works of every cluster
        hosts: spokes
        gather_facts: false
        tasks:
          - name: Validate
            ansible.builtin.import_role:
              name: hubspoke.k8s.hub_validate
              tasks_from: validate
