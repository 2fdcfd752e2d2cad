version: 2
project_name: runner-init

builds:
  - &build
    id: runner-init
    main: ./cmd/runner-init
    env: [CGO_ENABLED=0]
    goos: [linux]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X github.com/runner-init/runner-init/internal/buildinfo.version=v{{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"
  - <<: *build
    id: runner-fleet
    main: ./cmd/runner-fleet
    binary: runner-fleet

archives:
  - id: runner-init
    ids: [runner-init]
    formats: [tar.gz]
  - id: runner-fleet
    ids: [runner-fleet]
    formats: [tar.gz]
    name_template: "runner-fleet_{{ .Version }}_{{ .Os }}_{{ .Arch }}"

checksum:
  name_template: checksums.txt

release:
  prerelease: auto
