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
          files: ["${base-path}/{console,doctor,broker,backup,schema,group,txn,queue,coordinator,quota,auth,cluster,partition,replication,log,segment,protocol,settings,disk,buffer}/**"]
          deny: [{pkg: splav/bench, desc: imports point down only}]
        below-console:
          files: ["${base-path}/{doctor,broker,backup,schema,group,txn,queue,coordinator,quota,auth,cluster,partition,replication,log,segment,protocol,settings,disk,buffer}/**", "!${base-path}/backup/*_test.go"] # which drive a whole node
          deny: [{pkg: splav/console, desc: imports point down only}]
        below-doctor:
          files: ["${base-path}/{broker,backup,schema,group,txn,queue,coordinator,quota,auth,cluster,partition,replication,log,segment,protocol,settings,disk,buffer}/**"]
          deny: [{pkg: splav/doctor, desc: imports point down only}]
        below-broker:
          files: ["${base-path}/{backup,schema,group,txn,queue,coordinator,quota,auth,cluster,partition,replication,log,segment,protocol,settings,disk,buffer}/**"]
          deny: [{pkg: splav/broker, desc: imports point down only}]
        below-backup:
          files: ["${base-path}/{schema,group,txn,queue,coordinator,quota,auth,cluster,partition,replication,log,segment,protocol,settings,disk,buffer}/**"]
          deny: [{pkg: splav/backup, desc: imports point down only}]
        below-schema:
          files: ["${base-path}/{group,txn,queue,coordinator,quota,auth,cluster,partition,replication,log,segment,protocol,settings,disk,buffer}/**"]
          deny: [{pkg: splav/schema, desc: imports point down only}]
        below-group:
          files: ["${base-path}/{txn,queue,coordinator,quota,auth,cluster,partition,replication,log,segment,protocol,settings,disk,buffer}/**"]
          deny: [{pkg: splav/group, desc: imports point down only}]
        below-txn:
          files: ["${base-path}/{queue,coordinator,quota,auth,cluster,partition,replication,log,segment,protocol,settings,disk,buffer}/**"]
          deny: [{pkg: splav/txn, desc: imports point down only}]
        below-queue:
          files: ["${base-path}/{coordinator,quota,auth,cluster,partition,replication,log,segment,protocol,settings,disk,buffer}/**"]
          deny: [{pkg: splav/queue$, desc: imports point down only}]
        below-coordinator:
          files: ["${base-path}/{quota,auth,cluster,partition,replication,log,segment,protocol,settings,disk,buffer}/**"]
          deny: [{pkg: splav/coordinator, desc: imports point down only}]
        below-quota:
          files: ["${base-path}/{auth,cluster,partition,replication,log,segment,protocol,settings,disk,buffer}/**"]
          deny: [{pkg: splav/quota, desc: imports point down only}]
        below-auth:
          files: ["${base-path}/{cluster,partition,replication,log,segment,protocol,settings,disk,buffer}/**"]
          deny: [{pkg: splav/auth, desc: imports point down only}]
        below-cluster:
          files: ["${base-path}/{partition,replication,log,segment,protocol,settings,disk,buffer}/**"]
          deny: [{pkg: splav/cluster, desc: imports point down only}]
        below-partition:
          files: ["${base-path}/{replication,log,segment,protocol,settings,disk,buffer}/**"]
          deny: [{pkg: splav/partition, desc: imports point down only}]
        below-replication:
          files: ["${base-path}/{log,segment,protocol,settings,disk,buffer}/**"]
          deny: [{pkg: splav/replication, desc: imports point down only}]
        below-log:
          files: ["${base-path}/{segment,protocol,settings,disk,buffer}/**"]
          deny: [{pkg: splav/log, desc: imports point down only}]
        below-segment:
          files: ["${base-path}/{protocol,settings,disk,buffer}/**"]
          deny: [{pkg: splav/segment, desc: imports point down only}]
        below-protocol:
          files: ["${base-path}/{settings,disk,buffer}/**"]
          deny: [{pkg: splav/protocol, desc: imports point down only}]
        below-settings:
          files: ["${base-path}/{disk,buffer}/**"]
          deny: [{pkg: splav/settings, desc: imports point down only}]
        below-disk:
          files: ["${base-path}/buffer/**"]
          deny: [{pkg: splav/disk, desc: imports point down only}]
