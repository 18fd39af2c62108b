# Alert rules for Prometheus. They expect the scrape job to be named splav.
groups:
  - name: splav
    rules:
      - alert: SplavNodeDown
        expr: up{job="splav"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is down, waits for its peers, or refuses the scrape"
          description: Read its log, and run `splav cluster status`.
      - alert: SplavPartitionsOffline
        expr: max by (job) (splav_partitions_offline) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} partitions have no leader"
          description: They can be neither read nor written. Bring back a majority of their replicas.
      - alert: SplavMetadataHasNoLeader
        expr: max by (job) (splav_metadata_has_leader) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Topics and users cannot be changed, and no node can restart
          description: Bring back a majority of the voters that `splav cluster status` shows.
      - alert: SplavWritesRefused
        expr: sum by (job) (splav_partitions_under_min_isr) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} partitions refuse acks=all"
          description: Fewer replicas are in sync than min.insync.replicas asks for.
      - alert: SplavUnderReplicated
        expr: sum by (job) (splav_partitions_under_replicated) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} partitions have a replica out of sync"
          description: One more failure may stop them. See `splav cluster status`.
      - alert: SplavFrequentElections
        expr: max by (job) (increase(splav_elections_total[5m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Leaders have kept changing for half an hour
          description: Look for a node that restarts, a stalling disk or a lossy network.
      - alert: SplavSlowDisk
        expr: histogram_quantile(0.99, rate(splav_fsync_duration_seconds_bucket{scope="single"}[5m])) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Syncs on {{ $labels.instance }} take {{ $value | humanizeDuration }}"
          description: Every acknowledgement waits for a sync on a majority.
      - alert: SplavDiskAlmostFull
        expr: splav_disk_free_bytes / splav_disk_size_bytes < 0.15
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has {{ $value | humanizePercentage }} of its disk left"
          description: Producers are refused at splav.disk.reserve.bytes. Shorten retention, or grow the volume.
      - alert: SplavDiskFilling
        expr: predict_linear(splav_disk_free_bytes[6h], 24 * 3600) < 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "At this rate the disk of {{ $labels.instance }} is full within a day"
          description: Shorten retention, or grow the volume.
      - alert: SplavGroupFallingBehind
        expr: |
          max by (job, group, topic) (splav_group_lag_seconds) > 900
          and on (job, group) max by (job, group) (splav_group_members) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Group {{ $labels.group }} is {{ $value | humanizeDuration }} behind on {{ $labels.topic }}"
          description: It has members, but they are slow or stuck. See `splav group describe`.
      - alert: SplavMembersTimingOut
        expr: sum by (job, cause) (increase(splav_rebalances_total{cause=~"session_timeout|poll_timeout"}[15m])) > 3
        labels: {severity: warning}
        annotations:
          summary: "Groups keep rebalancing ({{ $labels.cause }})"
          description: The nodes' logs name the group and the member.
      - alert: SplavJobsDied
        expr: delta(max by (job, queue) (splav_queue_jobs{state="dead"})[1h:]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Queue {{ $labels.queue }} has new dead jobs"
          description: They were rejected, or used up their attempts, and wait for someone to look at them.
      - alert: SplavQueueNotWorked
        expr: |
          max by (job, queue) (splav_queue_jobs{state="ready"}) > 0
          and max by (job, queue) (splav_queue_jobs{state="running"}) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Queue {{ $labels.queue }} has {{ $value }} jobs ready and none running"
          description: No worker is taking them.
