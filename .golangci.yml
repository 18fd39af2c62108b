version: "2"
run:
  tests: true
linters:
  default: standard
  enable:
    - copyloopvar
    - depguard
    - errorlint
    - intrange
    - misspell
    - nolintlint
    - unconvert
    - usestdlibvars
    - wastedassign
  exclusions:
    generated: strict
    presets:
      - std-error-handling
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    # Imports point down the table in docs/architecture.md. Each rule keeps one
    # package out of all the packages below it.
    depguard:
      rules:
        standard-log:
          deny: [{pkg: "log$", desc: use log/slog}]
        below-bench:
          files: ["${base-path}/broker/**", "${base-path}/group/**", "${base-path}/txn/**", "${base-path}/coordinator/**", "${base-path}/cluster/**", "${base-path}/partition/**", "${base-path}/replication/**", "${base-path}/log/**", "${base-path}/segment/**", "${base-path}/protocol/**", "${base-path}/settings/**", "${base-path}/disk/**", "${base-path}/buffer/**"]
          deny: [{pkg: splav/bench, desc: imports point down only}]
        below-broker:
          files: ["${base-path}/group/**", "${base-path}/txn/**", "${base-path}/coordinator/**", "${base-path}/cluster/**", "${base-path}/partition/**", "${base-path}/replication/**", "${base-path}/log/**", "${base-path}/segment/**", "${base-path}/protocol/**", "${base-path}/settings/**", "${base-path}/disk/**", "${base-path}/buffer/**"]
          deny: [{pkg: splav/broker, desc: imports point down only}]
        below-group:
          files: ["${base-path}/txn/**", "${base-path}/coordinator/**", "${base-path}/cluster/**", "${base-path}/partition/**", "${base-path}/replication/**", "${base-path}/log/**", "${base-path}/segment/**", "${base-path}/protocol/**", "${base-path}/settings/**", "${base-path}/disk/**", "${base-path}/buffer/**"]
          deny: [{pkg: splav/group, desc: imports point down only}]
        below-txn:
          files: ["${base-path}/coordinator/**", "${base-path}/cluster/**", "${base-path}/partition/**", "${base-path}/replication/**", "${base-path}/log/**", "${base-path}/segment/**", "${base-path}/protocol/**", "${base-path}/settings/**", "${base-path}/disk/**", "${base-path}/buffer/**"]
          deny: [{pkg: splav/txn, desc: imports point down only}]
        below-coordinator:
          files: ["${base-path}/cluster/**", "${base-path}/partition/**", "${base-path}/replication/**", "${base-path}/log/**", "${base-path}/segment/**", "${base-path}/protocol/**", "${base-path}/settings/**", "${base-path}/disk/**", "${base-path}/buffer/**"]
          deny: [{pkg: splav/coordinator, desc: imports point down only}]
        below-cluster:
          files: ["${base-path}/partition/**", "${base-path}/replication/**", "${base-path}/log/**", "${base-path}/segment/**", "${base-path}/protocol/**", "${base-path}/settings/**", "${base-path}/disk/**", "${base-path}/buffer/**"]
          deny: [{pkg: splav/cluster, desc: imports point down only}]
        below-partition:
          files: ["${base-path}/replication/**", "${base-path}/log/**", "${base-path}/segment/**", "${base-path}/protocol/**", "${base-path}/settings/**", "${base-path}/disk/**", "${base-path}/buffer/**"]
          deny: [{pkg: splav/partition, desc: imports point down only}]
        below-replication:
          files: ["${base-path}/log/**", "${base-path}/segment/**", "${base-path}/protocol/**", "${base-path}/settings/**", "${base-path}/disk/**", "${base-path}/buffer/**"]
          deny: [{pkg: splav/replication, desc: imports point down only}]
        below-log:
          files: ["${base-path}/segment/**", "${base-path}/protocol/**", "${base-path}/settings/**", "${base-path}/disk/**", "${base-path}/buffer/**"]
          deny: [{pkg: splav/log, desc: imports point down only}]
        below-segment:
          files: ["${base-path}/protocol/**", "${base-path}/settings/**", "${base-path}/disk/**", "${base-path}/buffer/**"]
          deny: [{pkg: splav/segment, desc: imports point down only}]
        below-protocol:
          files: ["${base-path}/settings/**", "${base-path}/disk/**", "${base-path}/buffer/**"]
          deny: [{pkg: splav/protocol, desc: imports point down only}]
        below-settings:
          files: ["${base-path}/disk/**", "${base-path}/buffer/**"]
          deny: [{pkg: splav/settings, desc: imports point down only}]
        below-disk:
          files: ["${base-path}/buffer/**"]
          deny: [{pkg: splav/disk, desc: imports point down only}]
