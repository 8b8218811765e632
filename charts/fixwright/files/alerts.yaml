# Prometheus's alert rules for fixwright itself. docs/operations/monitoring.md says what to do.
# Every replica of the registry reports the same values, so each rule drops `instance` and `pod`.
groups:
  - name: fixwright
    rules:
      - alert: FixwrightUnscraped
        expr: absent(fixwright_database_up)
        for: 5m
        labels: {about: fixwright, severity: critical}
        annotations:
          summary: No metrics come from fixwright, so none of its other alerts can fire.

      - alert: FixwrightDatabaseAway
        expr: min without (instance, pod) (fixwright_database_up) == 0
        for: 5m
        labels: {about: fixwright, severity: critical}
        annotations:
          summary: fixwright cannot read its database.

      - alert: FixwrightCoordinatorDown
        expr: |
          max without (instance, pod) (fixwright_database_up) == 1
          unless
          max without (instance, pod, component) (fixwright_component_instances{component="coordinator"}) > 0
        for: 5m
        labels: {about: fixwright, severity: critical}
        annotations:
          summary: No coordinator runs, so no feed is read and no message is sent.

      - alert: FixwrightComponentDown
        expr: max without (instance, pod) (fixwright_component_instances{component!="coordinator"}) == 0
        for: 5m
        labels: {about: fixwright, severity: critical}
        annotations:
          summary: No replica of {{ $labels.component }} runs.

      - alert: FixwrightNoServices
        expr: max without (instance, pod) (fixwright_services) == 0
        for: 15m
        labels: {about: fixwright, severity: warning}
        annotations:
          summary: No profile is installed, so nothing is watched.

      - alert: FixwrightProfileUnreadable
        expr: max without (instance, pod, source) (fixwright_service_info{source="unreadable_profile"})
        for: 5m
        labels: {about: fixwright, severity: critical}
        annotations:
          summary: The profile of {{ $labels.service }} cannot be read.

      - alert: FixwrightCollectionPaused
        expr: max without (instance, pod) (fixwright_collection_enabled) == 0
        for: 1h
        labels: {about: fixwright, severity: warning}
        annotations:
          summary: Collection is off for {{ $labels.service }}.

      - alert: FixwrightNeverCollected
        expr: |
          max without (instance, pod) (fixwright_collection_last_success_timestamp_seconds) == 0
          and max without (instance, pod) (fixwright_collection_enabled) == 1
          and max without (instance, pod, source) (fixwright_service_info{source=~"feed|posted"})
        for: 15m
        labels: {about: fixwright, severity: critical}
        annotations:
          summary: Nothing has ever been collected from {{ $labels.service }}.

      - alert: FixwrightCollectionStale
        expr: |
          time() - (max without (instance, pod) (fixwright_collection_last_success_timestamp_seconds) > 0) > 900
          and max without (instance, pod) (fixwright_collection_enabled) == 1
          and max without (instance, pod) (fixwright_collection_held_back) == 0
          and max without (instance, pod, source) (fixwright_service_info{source="feed"})
        for: 5m
        labels: {about: fixwright, severity: critical}
        annotations:
          summary: The feed of {{ $labels.service }} has not been read for a quarter of an hour.

      - alert: FixwrightCollectionFailing
        expr: |
          avg_over_time(max without (instance, pod) (fixwright_collection_failing)[10m:1m]) > 0.5
          and max without (instance, pod) (fixwright_collection_enabled) == 1
        for: 10m
        labels: {about: fixwright, severity: warning}
        annotations:
          summary: Reading or admitting the observations of {{ $labels.service }} keeps failing.

      - alert: FixwrightFeedBehind
        expr: |
          max without (instance, pod) (fixwright_feed_lag_seconds) > 900
          and time() - max without (instance, pod) (fixwright_collection_last_success_timestamp_seconds) < 900
          and max without (instance, pod) (fixwright_collection_enabled) == 1
        for: 15m
        labels: {about: fixwright, severity: warning}
        annotations:
          summary: The feed of {{ $labels.service }} is read, but more slowly than it grows.

      - alert: FixwrightHeldBack
        expr: max without (instance, pod) (fixwright_collection_held_back) == 1
        for: 30m
        labels: {about: fixwright, severity: warning}
        annotations:
          summary: Too many violations of {{ $labels.service }} wait, so no more is taken in.

      - alert: FixwrightFeedQuiet
        expr: |
          max without (instance, pod, standing) (increase(fixwright_observations_total[1h])) == 0
          and time() - max without (instance, pod) (fixwright_collection_last_success_timestamp_seconds) < 900
          and max without (instance, pod, source) (fixwright_service_info{source="feed"})
        for: 5h
        labels: {about: fixwright, severity: warning}
        annotations:
          summary: The feed of {{ $labels.service }} answers, but has had nothing new for hours.

      - alert: FixwrightNothingPosted
        expr: |
          time() - (max without (instance, pod) (fixwright_collection_last_success_timestamp_seconds) > 0) > 6 * 3600
          and max without (instance, pod) (fixwright_collection_enabled) == 1
          and max without (instance, pod) (fixwright_collection_held_back) == 0
          and max without (instance, pod, source) (fixwright_service_info{source="posted"})
        for: 5m
        labels: {about: fixwright, severity: warning}
        annotations:
          summary: "{{ $labels.service }} has posted no observation for six hours."

      - alert: FixwrightObservationsUnjudged
        expr: |
          sum without (instance, pod, standing) (rate(fixwright_observations_total{standing=~"invalid|errored"}[30m]))
          / sum without (instance, pod, standing) (rate(fixwright_observations_total[30m])) > 0.1
        for: 30m
        labels: {about: fixwright, severity: warning}
        annotations:
          summary: Over a tenth of the observations of {{ $labels.service }} cannot be judged.

      - alert: FixwrightForgeFailing
        expr: max without (instance, pod) (fixwright_forge_failing) == 1
        for: 30m
        labels: {about: fixwright, severity: warning}
        annotations:
          summary: The pull requests and issues of {{ $labels.service }} cannot be followed.

      - alert: FixwrightCredentialFailing
        expr: max without (instance, pod) (increase(fixwright_credential_failures_total[30m])) > 0
        labels: {about: fixwright, severity: critical}
        annotations:
          summary: The {{ $labels.credential }} credential of {{ $labels.service }} is missing or refused.

      - alert: FixwrightQueueStuck
        expr: max without (instance, pod) (fixwright_queue_age_seconds) > 1800
        for: 5m
        labels: {about: fixwright, severity: warning}
        annotations:
          summary: A job has waited half an hour for a worker of {{ $labels.component }}.

      - alert: FixwrightCaseStuck
        expr: |
          max without (instance, pod) (fixwright_case_age_seconds) > 4 * 3600
          unless max without (instance, pod) (fixwright_daily_budget_spent) == 1
        for: 1h
        labels: {about: fixwright, severity: warning}
        annotations:
          summary: A case of {{ $labels.service }} has been at work for over four hours.

      - alert: FixwrightCasesFailing
        expr: max without (instance, pod, outcome) (increase(fixwright_case_outcomes_total{outcome="failed"}[6h])) > 2.5
        labels: {about: fixwright, severity: warning}
        annotations:
          summary: Three or more cases of {{ $labels.service }} have failed in six hours.

      - alert: FixwrightGateInconclusive
        expr: |
          max without (instance, pod, verdict) (increase(fixwright_verdicts_total{verdict="inconclusive"}[6h])) > 2.5
          unless max without (instance, pod, verdict) (increase(fixwright_verdicts_total{verdict!="inconclusive"}[6h])) > 0
        labels: {about: fixwright, severity: warning}
        annotations:
          summary: The gate has reached no verdict for {{ $labels.service }} in three runs or more.

      - alert: FixwrightApprovalWaiting
        expr: max without (instance, pod) (fixwright_approval_age_seconds) > 24 * 3600
        labels: {about: fixwright, severity: warning}
        annotations:
          summary: An approval for {{ $labels.service }} has waited for a day.

      - alert: FixwrightDailyBudgetSpent
        expr: max without (instance, pod) (fixwright_daily_budget_spent) == 1
        labels: {about: fixwright, severity: warning}
        annotations:
          summary: The daily budget of {{ $labels.service }} is spent, and its cases wait.

      - alert: FixwrightMessagesUndelivered
        expr: max without (instance, pod) (fixwright_message_age_seconds) > 900
        labels: {about: fixwright, severity: critical}
        annotations:
          summary: No webhook has taken a message about {{ $labels.service }} for a quarter of an hour.
