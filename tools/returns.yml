---
# The return values that modules share. `make returns` copies them into each module that names them.
objects:
  description: What happened to each object, or in check mode what would.
  returned: success, and as far as it got after a failure
  type: list
  elements: dict
  contains:
    api_version: {description: The object's API group and version., type: str, sample: apps/v1}
    kind: {description: Its kind., type: str, sample: Deployment}
    namespace: {description: Its namespace. Empty if it has none., type: str, sample: shop}
    name: {description: Its name., type: str, sample: frontend}
    work: {description: The work that it belongs to. Empty if there is none., type: str, sample: shop}
    outcome:
      description: What happened to it. V(kept) is left alone on purpose.
      type: str
      choices: [created, configured, unchanged, deleted, kept, failed]
    reason: {description: Why., type: str, sample: differed from its manifest}
    code:
      description:
        - The reason, where a program may act on it, and otherwise empty.
        - V(adopted) existed before the work took it over, V(expired) outlived its time to live, V(foreign) belongs to
          someone else, V(hook) was run as a hook, V(in-use) is kept until a rollout ends, V(promoted) was taken
          over by M(hubspoke.k8s.promote), and V(withheld) was not written, over the fault of another.
      type: str
      version_added: 0.2.0
      choices: ["", adopted, expired, foreign, hook, in-use, promoted, withheld]
counts:
  description: How many objects had each outcome. An outcome that none had is left out.
  returned: success, and as far as it got after a failure
  type: dict
  sample: {created: 2, unchanged: 33}
works:
  description: The state of each work. The parts of a large work count as one.
  returned: when the works could be read
  type: list
  elements: dict
  contains:
    name: {description: The work's name., type: str, sample: shop}
    cluster: {description: The cluster that it is for., type: str, sample: cluster1}
    project: {description: Its project. Empty for a work made by other means., type: str, sample: default}
    parts: {description: The names of its ManifestWorks., type: list, elements: str, sample: [shop, shop.part-2]}
    generation: {description: The generation of its first part., type: int}
    revision: {description: The number that a rollback knows this content by. 0 if it has none., type: int}
    release:
      description: The release that gave it this content, as C(history) numbers them. 0 if that is unknown.
      type: int
      version_added: 0.3.0
    version:
      description: The version of the sources that last changed it. Empty if unknown.
      type: str
      version_added: 0.2.0
    running:
      description:
        - The revision that the cluster runs, which is an earlier one after preflight refused an upgrade.
        - 0 if that is unknown, or the work is not applied.
      type: int
      version_added: 0.2.0
    manifests: {description: How many manifests it has., type: int}
    applied: {description: Every manifest was accepted at this generation., type: bool}
    available: {description: "Its objects exist, at this revision or at the one that is running.", type: bool}
    healthy: {description: It is applied and its objects are ready., type: bool}
    health:
      description: V(progressing) may yet become healthy. V(unknown) has not been checked at this generation.
      type: str
      choices: [healthy, progressing, failed, unknown]
    complete: {description: It has the condition C(Complete) and is applied no more., type: bool}
    deleting: {description: It is being deleted., type: bool}
    problems: {description: What keeps it from being healthy., type: list, elements: str}
works.paused:
  description: It is paused, or its cluster is.
  type: bool
  version_added: 0.2.0
works.synced:
  description: The hub holds what the sources say.
  returned: if they were compared
  type: bool
  version_added: 0.2.0
works.drifted:
  description: The objects that were touched or removed since they were applied.
  returned: except on an agent cluster
  type: list
  elements: str
works.drift:
  description: What has happened to each of those objects.
  returned: except on an agent cluster
  type: list
  version_added: 0.3.0
  elements: dict
  contains:
    object: {description: The object., type: str, sample: Deployment shop/web}
    missing: {description: It was deleted., type: bool}
    fields: {description: The paths that a sync would put back., type: list, elements: str, sample: [spec.replicas]}
works.foreign_fields:
  description: The fields that other field managers have added to its objects, and that a sync leaves.
  returned: except on an agent cluster
  type: list
  version_added: 0.2.0
  elements: dict
  contains:
    object: {description: The object., type: str, sample: Deployment shop/web}
    manager: {description: The field manager., type: str, sample: portal}
    fields: {description: Their paths. No value is returned., type: list, elements: str, sample: [spec.paused]}
works.resources:
  description: The ManifestWork of each part, with its status and with the values of Secrets hidden.
  type: list
  elements: dict
pauses:
  description: The pauses that bear on the task.
  returned: when something is paused
  type: list
  version_added: 0.2.0
  elements: dict
  contains:
    work: {description: The work. V(*) is the whole cluster., type: str, sample: shop}
    by: {description: Who paused it., type: str}
    reason: {description: Why., type: str}
    since: {description: When., type: str, sample: "2026-03-01T09:30:00Z"}
    until: {description: When it ends. Empty if only resuming ends it., type: str}
    project: {description: The project that has set it and can end it., type: str, version_added: 0.3.0}
    own_works_only: {description: It bears on no other project., type: bool, version_added: 0.3.0}
checks:
  description: The last value of each check of the current release, or of the one that this run has rolled back.
  returned: if the release has checks
  type: list
  version_added: 0.3.0
  elements: dict
  contains:
    name: {description: The check's name., type: str, sample: errors}
    state:
      description: V(pending) has not run. V(unknown) got no usable answer the last time.
      type: str
      choices: [pending, passed, failed, unknown]
    value: {description: What it found., type: str, sample: 0.2 is above 0.01}
    at: {description: When. Empty if it has not run., type: str}
    project: {description: The project., type: str}
    release: {description: The release that was checked., type: int}
rollbacks:
  description: The rollbacks that no later release has followed, or that keep the sources from the cluster.
  returned: if there are any
  type: list
  version_added: 0.3.0
  elements: dict
  contains:
    project: {description: The project., type: str}
    release: {description: The release that was rolled back., type: int}
    version: {description: The version of its sources., type: str}
    works: {description: The works that went back., type: list, elements: str}
    held: {description: Those for which the sources still have that release., type: list, elements: str}
    by: {description: Who rolled it back., type: str}
    at: {description: When., type: str}
    reason: {description: Why., type: str}
    cause: {description: "Why the release failed, if it did.", type: str}
held:
  description: The works that a rollback or a later commit has kept from getting their new content.
  returned: if there are any
  type: list
  version_added: 0.3.0
  elements: str
stopped_rollouts:
  description: By project, why its rollout has stopped. The hub notes that on one of the rollout's clusters.
  returned: if there are any
  type: dict
  version_added: 0.3.0
compared_project:
  description: The project whose sources were compared with the hub.
  returned: if they were compared
  type: str
  version_added: 0.3.0
unpublished:
  description: The works of the sources that the hub lacks.
  returned: if they were compared
  type: list
  version_added: 0.2.0
  elements: str
plan:
  description:
    - Each object that would be written, with the fields of RV(objects), C(diff) and C(risks).
    - Secret values are hidden.
  returned: in check mode, with O(plan)
  type: list
  version_added: 0.2.0
  elements: dict
checked:
  description: What was waited for, with V(auto) resolved.
  returned: success, and after a failed wait
  type: str
  choices: [none, applied, available, healthy]
rolled_back:
  description: The revision that each work was put back on.
  returned: after a rollback
  type: dict
  sample: {shop: 2}
generations:
  description: The generation of each work that is now published.
  returned: success
  type: dict
  sample: {shop: 3}
replaced:
  description: For each work that changed, the revision that it had before, or 0 if it is new.
  returned: success
  type: dict
  sample: {shop: 2}
removed:
  description: The works that were deleted. The next sync removes their objects.
  returned: success
  type: list
  elements: str
release:
  description: The number of the project's current release on the cluster. 0 if none is recorded.
  returned: success
  type: int
  version_added: 0.2.0
  sample: 4
failures:
  description: Each thing that went wrong. C(msg) is made of their texts.
  returned: when the task failed after its options were accepted
  type: list
  version_added: 0.2.0
  elements: dict
  contains:
    work: {description: The work concerned. Empty for the cluster itself., type: str, sample: shop}
    object: {description: The object concerned. Empty if there is none., type: str, sample: ConfigMap shop/a}
    text: {description: The cause., type: str}
reachable:
  description: Always V(false). It tells an outage from other failures.
  returned: when a server did not answer
  type: bool
deferred:
  description: When the cluster may next get the release. In check mode, the changes are shown all the same.
  returned: when O(windows) hold a new release back
  type: str
  version_added: 0.2.0
  sample: "2026-03-02T22:00:00+01:00"
rollout:
  description: Where the cluster stands in a rollout with C(hubspoke_stages).
  returned: when it is in a stage
  type: dict
  version_added: 0.2.0
  contains:
    stage: {description: The stage's name., type: str, sample: canary}
    position: {description: "The stage's place among them, from 0.", type: int}
    phase:
      description:
        - V(proved) has been healthy with the release for the stage's whole soak.
        - V(nothing new) is healthy, and the release changes only clusters of later stages.
      type: str
      choices: [pending, deploying, soaking, proved, nothing new, failed, deferred, paused, taken-back]
    since: {description: "When it became healthy, or failed. Empty if unknown.", type: str}
    stop: {description: "Why the rollout stopped. Empty if it did not.", type: str}
pins:
  description:
    - What each remote source stood for. Each entry has C(work), C(kind) (V(git), V(oci), V(chart) or V(url)), C(url),
      C(chart), the C(ref) or C(semver) that was asked for, the C(version) that it led to, and the commit or digest as
      C(revision).
    - A C(url) source is listed only under a lock.
  returned: when the works were published, or in check mode would be
  type: list
  version_added: 0.3.0
  elements: dict
