version: "2"

run:
  tests: true
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - errorlint
    - gocritic
    - revive
    - unparam
  settings:
    errcheck:
      # Nothing useful can follow a failed message to the terminal.
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
  exclusions:
    rules:
      # A deferred Close is of a file that was only read, or that has already failed.
      - linters: [errcheck]
        source: ^\s*defer .*\.Close\(\)$
      # Error and String, and methods that satisfy an interface, explain themselves.
      - linters: [revive]
        text: "^exported: exported (method|const)"

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
