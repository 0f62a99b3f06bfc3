# Run a task with `task NAME`. With only Go installed, that is
#   go run github.com/go-task/task/v3/cmd/task@v3.54.0 NAME
version: "3"

vars:
  DEV:
    sh: scripts/setup --print-folder

tasks:
  default:
    cmd: "{{.TASK_EXE}} --list"
    silent: true

  build:
    desc: Build the static binary ./fatlink
    env:
      CGO_ENABLED: "0"
    cmd: go build -o fatlink .

  example:
    desc: Install clang 22 if need be, then link and run testdata/example
    cmds:
      - scripts/setup example
      - task: build
      - PATH="$PWD:$PATH" testdata/example/run

  test:
    desc: Install the toolchains if need be, then lint, test and cross-build
    deps: [setup, lint] # one waits for the network while the other computes
    cmds:
      - go test -race -count=1 -timeout 12m ./...
      - task: cross

  setup:
    desc: Install every toolchain that the tests use
    cmd: scripts/setup test

  lint:
    desc: Run go vet and golangci-lint
    cmds:
      - scripts/setup golangci-lint
      - go vet ./...
      - "{{shellQuote .DEV}}/golangci-lint/bin/golangci-lint run"

  cross:
    desc: Check that everything builds for macOS and Windows
    env:
      CGO_ENABLED: "0"
    cmds:
      - GOOS=darwin GOARCH=arm64 go build ./...
      - GOOS=windows GOARCH=amd64 go build ./...

  test:race:
    desc: Run the script tests on a fatlink that is built with the race detector
    deps: [setup]
    env:
      FATLINK_TEST_RACE: "1"
      GORACE: atexit_sleep_ms=0 halt_on_error=1
    cmd: go test -count=1 -timeout 30m -run TestScript .

  test:slurm:
    desc: Test device links on a one-node Slurm cluster
    cmds:
      - scripts/setup test slurm
      - scripts/slurm run go test -count=1 -run Slurm ./plans .

  slurm:start:
    desc: Start a one-node Slurm cluster on loopback
    cmds:
      - scripts/setup slurm
      - scripts/slurm start

  slurm:stop:
    desc: Stop that cluster
    cmd: scripts/slurm stop

  bench:
    desc: Time fatlink beside LLVM 22 (task bench -- -run REGEXP)
    cmds:
      - scripts/setup bench
      - go run ./bench {{.CLI_ARGS}}

  fuzz:
    desc: Fuzz each parser in turn (task fuzz TIME=10m RUN=REGEXP)
    cmd: scripts/fuzz {{.TIME | default "30s" | shellQuote}} {{.RUN | default "." | shellQuote}}

  package:
    desc: Make tarballs and .deb files for amd64 and arm64 in dist/
    cmds:
      - scripts/setup nfpm
      - PATH={{shellQuote .DEV}}/nfpm/bin:"$PATH" packaging/build dist

  test:package:
    desc: Install each package outside the checkout, and run the example with it
    deps: [setup, package]
    cmd: packaging/check dist
