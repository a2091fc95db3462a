---
argument_specs:
  main:
    short_description: Collect the status of each host and report on the fleet
    version_added: 0.1.0
    description:
      - Updates the status of the host's works from its cluster, and prints a table of the fleet. It changes no
        workload and waits for nothing.
      - C(hubspoke_repositories) is a list, empty by default, as for O(hubspoke.k8s.work_publish#module:repositories).
        It is not listed below, because Ansible would quote its passwords if it could not be templated.
      - Afterwards C(hubspoke_result) holds what M(hubspoke.k8s.work_status) returned for the host.
      - C(hubspoke_hub) is a connection, empty by default, as for O(hubspoke.k8s.hub#module:hub).
      - C(hubspoke_spoke) is a connection, empty by default, as for O(hubspoke.k8s.work_apply#module:spoke).
    author: The hubspoke.k8s maintainers
    seealso:
      - module: hubspoke.k8s.work_status
      - module: hubspoke.k8s.fleet_report
    options:
      hubspoke_report:
        description: A file to write the fleet's report to, ending in C(.json), C(.html), C(.md) or C(.prom).
        type: str
        default: ""
      hubspoke_field_managers:
        description:
          - A list of the field managers that count as people or as earlier deployers, not as controllers.
          - If unset, those of known tools, such as kubectl, Helm, Argo CD and Flux.
        type: raw
        version_added: 0.2.0
      hubspoke_health_scripts:
        description: A directory on the controller with Lua health checks in Argo CD's layout, C(GROUP/KIND/health.lua).
        type: str
        version_added: 0.2.0
        default: ""
      hubspoke_only:
        description: The names of the only works to touch, as a list or with commas. All if unset.
        type: raw
        version_added: 0.2.0
      hubspoke_plan:
        description: In check mode, a file for the report to write the plan to, ending in C(.md), C(.json) or C(.html).
        type: str
        version_added: 0.2.0
        default: ""
      hubspoke_project:
        description: The project whose works on the hub are compared with C(hubspoke_works).
        type: str
        version_added: 0.2.0
        default: default
      hubspoke_lock:
        description: The path of a lock file. Only what it pins is delivered.
        type: str
        version_added: 0.3.0
        default: ""
    examples: |
      - name: Report on the fleet
        hosts: spokes
        gather_facts: false
        roles:
          - role: hubspoke.k8s.status_collect
            hubspoke_report: reports/fleet.html
