# From the repository's root: goreleaser release --config deploy/goreleaser.yaml --clean
version: 2
project_name: splav
builds:
  - main: ./cmd/splav
    env: [CGO_ENABLED=0]
    goos: [linux, darwin]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    # splav version reads the tag that Go stamps into the binary.
    ldflags: [-s]
    mod_timestamp: "{{ .CommitTimestamp }}"
archives:
  - formats: [tar.gz]
    files: [README.md, docs/*, deploy/make-secrets, deploy/systemd/*, deploy/monitoring/*]
checksum:
  name_template: checksums.txt
