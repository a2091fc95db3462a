---
# Prometheus alerts on the .prom report of a `status` that runs every ten minutes.
groups:
  - name: hubspoke
    rules:
      - alert: HubspokeWorkUnhealthy
        expr: hubspoke_work_healthy == 0 unless hubspoke_work_paused == 1
        for: 30m
        annotations:
          summary: Work {{ $labels.work }} is not healthy on {{ $labels.cluster }}.
      - alert: HubspokeWorkDrifted
        expr: hubspoke_work_drifted > 0 unless hubspoke_work_paused == 1
        for: 1h
        annotations:
          summary: Something keeps changing work {{ $labels.work }} on {{ $labels.cluster }}, or nothing reconciles it.
      - alert: HubspokeReleaseRolledBack
        expr: hubspoke_release_rolled_back == 1
        annotations:
          summary: The last release of project {{ $labels.project }} was rolled back on {{ $labels.cluster }}.
      - alert: HubspokeRolloutStopped
        expr: hubspoke_rollout_stopped == 1
        for: 1h
        annotations:
          summary: The rollout of project {{ $labels.project }} has stopped at {{ $labels.cluster }}.
      - alert: HubspokeClusterSilent
        # This also fires when the job has stopped running.
        expr: >-
          time() - max_over_time(hubspoke_cluster_last_success_timestamp_seconds[1h]) > 3600
          unless hubspoke_cluster_paused == 1
        annotations:
          summary: No run has succeeded for {{ $labels.cluster }} in an hour.
      - alert: HubspokePauseForgotten
        expr: hubspoke_work_paused == 1
        for: 1d
        annotations:
          summary: Work {{ $labels.work }} has been paused on {{ $labels.cluster }} for a day.
      - alert: HubspokeClusterUnlisted
        expr: hubspoke_cluster_unlisted == 1
        for: 1d
        annotations:
          summary: The hub has {{ $labels.cluster }}, and the inventory does not.
