---
ancestor: null
releases:
  0.3.0:
    changes:
      breaking_changes:
        - 'Everyone: install ``requirements.txt`` again, and upgrade every controller:
          an older one does not know that a rollback holds, and 0.1.0 refuses a work
          whose Secrets'' values have moved. Nothing on hubs or spokes needs a step.'
        - 'If you alert on ``unreachable`` or ``hubspoke_cluster_reachable`` to learn
          that the hub is down: use ``failed`` or ``hubspoke_cluster_failed``.'
        - 'If you deliver Secrets to an agent cluster, or with an account that may
          not list and create Secrets on the hub: set ``hubspoke_secrets: inline``.
          Until then, a work that is inline already is served, but gets no new value.'
        - 'If you deliver an object that SOPS has encrypted, or a Secret that holds
          such a file, as it is: annotate it ``kustomize.toolkit.fluxcd.io/decrypt:
          disabled``. Otherwise it is now decrypted or refused.'
        - 'If you deploy a release again after its rollback, or deploy an older commit
          on purpose: set ``hubspoke_redeploy=true`` for that run.'
        - 'If you end another project''s pause: run ``resume`` with that ``hubspoke_project``.'
        - 'If you give ``hubspoke_hub``, ``hubspoke_spoke``, ``hubspoke_rancher``,
          ``hubspoke_promote`` or ``hubspoke_register`` as a role''s parameter, beside
          ``role:``: put it under the role''s ``vars``.'
        - 'If you have a Job whose TTL is shorter than the time between syncs: raise
          the TTL, or set ``hubspoke_wait: healthy``.'
        - 'If you have a chart that uses ``.Release.Revision``: expect what it names
          with that to be replaced on each upgrade, as under Helm.'
        - 'If you have a dictionary patch that replaces a list such as ``containers``:
          add ``type: merge`` to keep its result, or ``type: strategic`` to merge
          by key.'
        - 'If you have a hub credential without a CA in AWX, and a hub whose certificate
          is not publicly trusted: add the CA, or set ``hubspoke_hub: {validate_certs:
          false}``.'
        - 'If you have a variable of your own that is nearly one of ours, such as
          ``hubspoke_orphans``: rename it.'
        - 'If you have copied ``examples/awx``, and want its approval to bind: copy
          ``plan.yml`` and ``deploy.yml`` again. They pass ``hubspoke_plan_id`` in
          place of ``fleet_planned_revision``.'
        - 'If you let ``deploy`` adopt objects that a live Argo CD or Flux manages:
          run ``take_over``; a sync now refuses them.'
        - 'If you list another project''s object with other content: drop it or make
          it equal; only the first owner may change it.'
        - 'If you match the exact labels of a ``hubspoke_work_*`` metric: allow for
          ``project``.'
        - 'If you pass ``-e hubspoke_plan`` to a real run: drop it there, or set it
          in the inventory.'
        - 'If you read the table''s ``REVISION``, as for ``hubspoke_revision``: use
          ``RELEASE`` with ``hubspoke_rollback_to=release/N``, or the ``revision``
          of a ``.json`` report.'
        - 'If you rely on one project''s ``deploy`` to apply or repair the works of
          others, or works made with kubectl outside the project ``default``: schedule
          ``reconcile``. It and ``status`` still serve the whole hub.'
        - 'If you roll a chart''s version range out in AWX slices: use a lock file.
          A slice that resolves it differently now waits and fails.'
        - 'If you run ``hubspoke_reclaim`` once for all projects after restoring a
          hub: run it for each.'
        - 'If you set ``hubspoke_hold``, ``hubspoke_skip_stages`` or ``hubspoke_rollback_scope``
          for only some hosts: set it for all, or with ``-e``.'
        - 'If you set ``timeout`` on the role ``deploy``: allow for the whole fleet,
          or use ``hubspoke_wait_timeout``.'
        - 'If you take over a Helm release with an account that may not list Secrets
          in all namespaces: set ``storage_namespace`` if the run asks for it.'
        - 'If you use CEL, or Lua on Python 3.15: install ``cel-expr-python`` or ``lupa``
          yourself, also on bastions and in execution environments.'
        - 'If you use plain ``rollback`` to take every cluster back by one release
          of its own: name the target with ``hubspoke_rollback_to``, or ``--limit``
          the run.'
        - 'If you use the role ``deploy`` with ``hubspoke_serial`` under the strategy
          ``free``, which ignored it: use the linear strategy, or give the play ``serial``.'
        - 'If you wait for a custom resource that never gets the status that its CRD
          promises: give it a rule that is ``true``.'
        - The sandbox's etcd listens on a Unix socket in ``sandbox_dir``, which makes
          the servers faster. The next run of ``sandbox`` restarts them with their
          data. If the directory's file system cannot hold a socket, remove the sandbox
          and choose another ``sandbox_dir``.
      bugfixes:
        - A chart's release is its name and namespace, and its records are found in
          any namespace. ``.Release.Revision`` counts on. Helm older than 3.13 is
          named as the cause.
        - A connection that was dropped while idle is replaced. A hub that is down
          makes its clusters ``failed``, not ``unreachable``.
        - A dictionary patch with no ``type`` is refused before the first write, if
          ``merge`` and ``strategic`` give different results.
        - A misspelt variable, which was ignored, is refused before the first write.
        - A namespace that several works share through ``create_namespace`` is reported
          and counted as created once.
        - A run reads its sources once, and a stage verifies only the content that
          it ran for the whole soak. A rollback, a newer deploy, an edited file or
          a pause during the soak lets nothing unverified go on.
        - A wrong template in ``hubspoke_hub`` or ``hubspoke_spoke`` fails ``pause``,
          ``resume``, ``history`` and the last steps of ``undeploy`` and ``retire``,
          which used the default kubeconfig instead. One in ``hubspoke_project`` or
          ``hubspoke_only`` is no longer taken for unset there either.
        - An object is no longer refused because its work's namespace, which was being
          deleted, vanished just before the write.
        - An operator stays while another work lists its instances. Deleting one part
          of a split work removes nothing.
        - Argo CD's hook annotations overrule Helm's on the same manifest. A hook
          that is also a test was left out, and is delivered from the chart's next
          render on.
        - Charts' output and downloads may repeat a key or an object, and two sources
          of a work may ship the same object. An object over ``size_limit`` gets a
          part of its own.
        - Drift repair leaves a mark that protects an object, and a blank key that
          someone has filled.
        - In AWX, a survey's answer such as ``1.10`` stays text.
        - Modules declare the options that they document, and ``version_added`` names
          the release that brought each one.
        - No delete hook runs for what was never installed. A dropped workload makes
          way for a successor that needs its host port or claim, and ``deploy`` recovers
          from a deleted hub namespace.
        - 'Not healthy: a Job whose end no sync saw, and a custom resource without
          the status that its CRD promises. Healthy: a claim that waits for its first
          pod.'
        - Offline validation refuses what the hub would refuse, such as a cluster
          name or an expression that is too long.
        - 'Pruning spares the Secret that may open a spared claim, and honours Flux''s
          ``prune: disabled``.'
        - Settings of a whole rollout that differ between hosts are refused.
        - Taking over the Helm release of another chart is refused before the first
          write.
        - The number of projects on a cluster is not limited by the size of one condition's
          message.
        - The version of uncommitted changes ends in ``-dirty``. An AWX job from another
          branch is not recorded under the project's commit.
        - What cannot go back, such as a claim's size, stays and holds up nothing
          else. A CRD loses nothing that is stored, and a StatefulSet's pod that never
          got ready is replaced.
        - With the role ``deploy``, ``when`` leaves out just that host, and ``hubspoke_result.changed``
          holds through a soak. After a failed rollout the play ends for hosts that
          do not have the release.
        - '``-e hubspoke_plan`` without ``--check``, which deployed for real, is refused
          before the first write.'
        - '``requirements.txt`` installs with musl and on Python 3.15, because it
          leaves out ``cel-expr-python``, and ``lupa`` on 3.15.'
      major_changes:
        - A release that was rolled back is held until one of its works has new content,
          and so is a commit older than the one that runs. Drift repair and other
          works go on; the run fails and says why.
        - A team's account can be confined, with ``hubspoke_store_namespace`` and
          ``examples/rbac/team``. An executor now also limits feedback, pruning and
          hooks' clean-up.
        - Nothing of Ansible's, Jinja's or Python's is replaced any more, and every
          ansible-core from 2.18 on runs the same way. One task serves all clusters,
          also those behind bastions, and a rollout is no longer a task per step.
        - Plain ``rollback`` rolls back the fleet's latest release, only on the clusters
          that got it. After an interruption it finishes that rollback and goes no
          further. ``hubspoke_rollback_to`` also serves a cluster on which that version
          changed nothing.
        - SOPS files are decrypted in ``src``, ``values_files`` and kustomizations.
        - Sources can be locations in git or an OCI registry, by ref or range. ``hubspoke_repositories``
          has their credentials, signing keys and local checkouts. The event source
          ``urls`` follows them.
        - The playbook ``doctor`` writes nothing, and lists every problem with programs,
          connections and rights at once, each with its remedy.
        - The playbook ``lock`` writes a lock file, and ``hubspoke_lock`` delivers
          only its pins. Releases, ``history`` and plans name each commit or digest,
          and ``hubspoke_rollback_to`` takes those.
        - The playbook ``take_over`` moves running applications from Argo CD or Flux
          without a restart.
        - '``deploy``, ``rollback`` and ``undeploy`` stay in their project. The first
          owner of an object wins, a work that another project needs is not removed,
          and a pause is ended only by the project that set it.'
        - '``hubspoke_approved`` refuses a run that would do more than an approved
          plan showed. ``examples/awx`` and the new ``examples/pipeline`` use it.'
        - '``hubspoke_checks`` let Prometheus, a URL, a command or a chart''s tests
          stop a rollout.'
        - '``hubspoke_works_from`` derives works from Applications, ApplicationSets,
          Kustomizations and HelmReleases. ``render`` writes them to ``CLUSTER/works.yml``.'
      minor_changes:
        - A ``helm`` entry has ``skip_crds``, ``set_values``, ``set_files``, ``skip_objects``,
          ``skip_schema_validation``, ``default_namespace`` and values files ``in_chart``.
          A ``kustomize`` entry has ``kustomization``. A patch has ``optional``, and
          its target ``annotation_selector`` and ``regex``.
        - A chart, and ``promote`` of a Helm release, take ``storage_namespace``.
        - 'A patch can have ``type: strategic``, which gives Kustomize''s result.'
        - A plan has an id, and starts with its risks, which the JSON also counts.
          Clusters that differ only in a digest of ours are grouped.
        - A stage that got nothing new says so, and the plan flags a change that only
          later stages get. A hotfix with ``hubspoke_only`` does not cancel the soak
          of another work.
        - A work with ``orphan_on_removal`` prunes what it stops listing, but leaves
          its objects running when it is removed. An older controller ignores the
          option, so upgrade them all before you use it.
        - 'New options: ``images``, ``substitute`` and ``substitute_from`` of a work,
          ``values_from`` of a chart, and Kustomize''s ``enable_helm``.'
        - 'New: ``hubspoke_redeploy``, and ``hubspoke_reason`` for ``rollback``.'
        - 'New: the playbook ``retire``, and ``hubspoke_match_stage`` for a cluster
          that joins in mid-rollout.'
        - The execution environment in ``examples/awx`` installs pinned versions of
          ``helm``, ``kustomize``, ``sops``, ``oras`` and ``cosign``. A program that
          you put in ``bin/`` is still used, in place of the pinned one.
        - The manual is rewritten as a tutorial, guides, concepts and reference, so
          its pages have new paths. ``make docs`` builds it as a site with search
          and with the reference of modules and roles.
        - The playbook ``plan`` is new. It is always in check mode.
        - The strategy ``Update`` upgrades a CRD in ``crds/`` that someone else installed.
        - Where ``oras`` is installed, it fetches charts from registries in place
          of ``helm``.
        - 'With ``sandbox_pods``, the sandbox''s spokes have simulated nodes, so pods
          get ready although no container runs. It is on by default, so the pods of
          an existing sandbox start at its next run. Set ``sandbox_pods: false`` to
          keep them Pending.'
        - '``examples/fleet/deploy.yml`` also deploys the demo''s application, which
          has a claim and a load balancer.'
        - '``make demo`` deploys an application to three clusters, shows a plan, and
          lets a canary stop a bad release and take it back.'
        - '``status`` says why a work is not healthy, which fields have drifted, and
          what was rolled back. ``history`` is one timeline of releases, their causes
          of failure, rollbacks and pauses. New metrics show a stopped rollout, a
          rollback and a hold.'
      release_summary: This is the first release whose number tells it apart. Both
        earlier releases say 0.1.0 in ``galaxy.yml``, and so in ``ansible-galaxy collection
        list``. If ``ansible-doc hubspoke.k8s.work_history`` finds that module, you
        have 0.2.0; otherwise you have 0.1.0. Read the breaking changes before you
        upgrade from either.
      removed_features:
        - The lookup ``rollout_steps``, which only the roles used, is gone.
      security_fixes:
        - A Secret's value in a work is refused before the first write, unless ``hubspoke_secrets``
          is ``inline``.
        - A role no longer prints the line that defines a connection, ``hubspoke_promote``
          or ``hubspoke_register``, with any credential in it, when that cannot be
          templated.
        - A rollout status and a Secret's fingerprint no longer confirm a guess at
          a Secret's value. The next ``deploy`` replaces them.
        - In AWX, the hub's certificate is verified.
    fragments:
      - orphan-on-removal.yml
      - sandbox-socket.yml
      - terminating-namespace.yml
      - wrong-templates.yml
    modules:
      - description: Pin the remote sources of the whole inventory in a lock file
        name: fleet_lock
        namespace: ''
      - description: Read a host's variables for the fleet runner
        name: fleet_prepare
        namespace: ''
      - description: Serve all clusters of a play at once
        name: fleet_run
        namespace: ''
    release_date: '2026-12-31'
  0.2.0:
    changes:
      breaking_changes:
        - A wait for health can hold on a custom resource that passed before, because
          its conditions and phase now count. If it is healthy all the same, give
          it a rule or a health script.
        - An unknown name after ``!`` in a work's ``clusters`` is refused. Correct
          or remove it.
        - 'Dropping ``clusterIP: None`` from a Service fails. Set ``recreate`` to
          allow it.'
        - Once the values of Secrets have moved out of works, an account that only
          reconciles must list Secrets in the cluster's namespace. Grant that, as
          ``examples/rbac`` does.
      bugfixes:
        - A spoke refuses a hub that was restored from an older backup, until ``hubspoke_reclaim``.
        - 'An undefined list, an unparsed inventory, an empty group or an idle wildcard
          removes no work. ``state: absent`` honours its ``delete_option``.'
        - 'Applying: ``recreate`` keeps pods and claims; nulls, repeated keys and
          new CRD versions apply; an earlier deployer''s fields go at adoption and
          console edits always; shared objects and lists keep what others put there.
          ``status`` shows ``foreign_fields``. ``promote`` skips rotated Secrets.'
        - Hubs and spokes may have a locked ``kube-system``. Servers' warnings are
          shown, and a slow write is tried again.
        - Pruning waits for operators and old pods, and spares what the cluster makes
          for itself. A refusal that passes with time is tried again, and what is
          in a new object's way goes first.
        - Works fail apart, and drift is still repaired while preflight refuses an
          upgrade.
      major_changes:
        - 'Charts are rendered for each cluster, with ``lookup``, and only when they
          or their values change. Their hooks run as under Helm, ``crds/`` leaves
          others'' CRDs alone, and a live release is taken over. New: ``hubspoke_rerender``,
          ``repo_username``, ``repo_password``, ``repo_ca_cert``, ``forget_release``,
          and ``kind: helm`` for ``promote``.'
        - 'Operating: ``hubspoke_only``, ``hubspoke_max_deletions``, ``hubspoke_orphan``,
          ``renamed_from``, and the playbooks ``pause``, ``resume``, ``history`` and
          ``render``. Releases carry ``hubspoke_release_info``, and ``rollback`` can
          go to a version. ``hubspoke_plan`` writes a plan.'
        - Releases are recorded on the hub. ``rollback`` returns to a whole release,
          lets adopted objects go and reruns no finished Job. ``hubspoke_rollback``
          goes only to a release that reached what the run waits for.
        - 'Rollouts go in named stages: ``hubspoke_stages``, ``hubspoke_hold``, ``hubspoke_skip_stages``,
          ``hubspoke_rollback_scope`` and ``hubspoke_windows``. The batches of ``hubspoke_serial``
          are steps of one play, so a host that is never reached is in the recap as
          skipped, and a plan covers all batches.'
        - The playbooks serve up to ``hubspoke_parallel`` clusters at once, whatever
          ``forks`` is, and one that waits holds no other up. A quiet wait uses watches
          where the account may; ``examples/rbac`` now grants them, and the earlier
          accounts poll.
      minor_changes:
        - A pass in a task of its own waits for other projects' works too, unless
          its run has published a change.
        - Argo CD's hooks and sync options are honoured. A hook that is already in
          place is not run again until its work changes.
        - Custom resources are judged by their conditions and phases. ``hubspoke_health_scripts``
          runs Argo CD's Lua checks. A failed wait names its cause.
        - 'New: the role ``deploy``, ``hub_validate``''s entry point ``validate``,
          the module ``work_validate``, ``hubspoke_result``, the filter ``batches``,
          ``state`` on ``work_deploy``, and the return values ``failures``, ``release``,
          ``code`` and ``running``.'
        - 'Rancher''s ``local`` and updating clusters work, and expired credentials
          are renewed. New: ``headers`` on a URL source, ``clusters_from`` on the
          event source ``works``, and rulebooks for an EDA server.'
        - The table has ``VERSION`` and ``SYNCED``, for which ``status`` reads the
          sources. It starts with the causes, and folds a large fleet. A work that
          preflight refused is ``available``. Reports can be ``.md`` and ``.prom``,
          and a path that cannot be written is refused at the start.
      release_summary: This is commit ``d047836``. Its ``galaxy.yml`` still says 0.1.0.
        Unlike 0.1.0, it has the module ``work_history``.
      security_fixes:
        - A killed run leaves nothing readable on the controller.
        - 'Charts are rendered for each cluster. Rotate any password that a chart
          made up under 0.1.0: clusters may share it.'
        - 'The values of Secrets are kept out of works, and move on the next ``deploy``.
          New: ``hubspoke_secrets``, ``restart_on_change`` and ``rollback_secrets``.'
    modules:
      - description: List a project's releases on a cluster.
        name: work_history
        namespace: ''
      - description: Pause or resume a cluster, or some of its works.
        name: work_pause
        namespace: ''
      - description: Write the manifests that a cluster would get to a directory.
        name: work_render
        namespace: ''
      - description: Validate the works that a variable places on a cluster, without
          any cluster.
        name: work_validate
        namespace: ''
    objects:
      role:
        - description: Set up the hub, deploy each host's works and report.
          name: deploy
          namespace: null
    plugins:
      filter:
        - description: The batch sizes of a staged rollout.
          name: batches
          namespace: null
    release_date: '2026-12-29'
  0.1.0:
    changes:
      major_changes:
        - An inventory plugin, event sources, an AWX project and a sandbox.
        - Promotion of running workloads, and registration through Cluster API or
          Rancher.
        - Staged rollouts with health checks and rollback, and a fleet report.
        - Works from files, templates, URLs, Kustomize and Helm, with a plan, pruning
          and drift repair.
      release_summary: This is the first release, commit ``1f182d6``.
    release_date: '2026-12-25'
