---
argument_specs:
  main:
    short_description: Take over workloads that already run on each host
    version_added: 0.1.0
    description:
      - Promotes each entry of C(hubspoke_promote) from the host's cluster to the hub. An entry that names a
        C(cluster) applies to that one alone.
      - C(hubspoke_promote) is a list, empty by default. Each entry has the options of M(hubspoke.k8s.promote).
      - C(hubspoke_hub) is a connection, empty by default, as for O(hubspoke.k8s.hub#module:hub).
      - C(hubspoke_spoke) is a connection, empty by default, as for O(hubspoke.k8s.work_apply#module:spoke).
    author: The hubspoke.k8s maintainers
    seealso:
      - module: hubspoke.k8s.promote
    options:
      hubspoke_project:
        description: Keeps two projects on one hub from removing or overwriting each other's works.
        type: str
        default: default
      hubspoke_dependency_rules:
        description: The references of custom kinds, as in O(hubspoke.k8s.promote#module:dependency_rules).
        type: list
        elements: dict
        default: []
      hubspoke_secrets:
        description: V(auto) keeps the values of Secrets out of the works on the hub where it can. V(inline) never does.
        type: str
        version_added: 0.2.0
        default: auto
        choices: [auto, inline]
    examples: |
      - name: Take over the frontend and all that it needs
        hosts: spokes
        gather_facts: false
        roles:
          - role: hubspoke.k8s.promote
            vars:
              hubspoke_promote:
                - kind: deploy
                  name: frontend
                  namespace: shop
                  dependencies: true
