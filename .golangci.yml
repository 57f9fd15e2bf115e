version: "2"
run:
  allow-parallel-runners: true
linters:
  default: standard
  enable: [errorlint, nilerr, unconvert, usestdlibvars, wastedassign]
  settings:
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
formatters:
  enable: [gofmt]
