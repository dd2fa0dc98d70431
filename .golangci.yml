version: "2"
linters:
  default: standard
  enable:
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - misspell
    - nolintlint
    - revive
    - unconvert
  settings:
    errcheck:
      exclude-functions:
        - (io.Closer).Close
        - (net.Conn).Close
        - (net.Listener).Close
        - (*os.File).Close
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      # Imports point down the layers of docs/architecture.md only.
      rules:
        on-the-api:
          list-mode: lax
          files: ["**/remote/**", "**/rpc/**", "**/stream/**", "**/pubsub/**", "**/job/**", "**/group/**", "**/datatype/**", "**/observe/**", "!**/test/**", "!$test"]
          allow:
            - github.com/spindle-go/spindle/internal/jobwire
            - github.com/spindle-go/spindle/internal/size
            - github.com/spindle-go/spindle/internal/snapwire
            - github.com/spindle-go/spindle/internal/tracefile
          deny:
            - pkg: github.com/spindle-go/spindle/internal
              desc: this layer uses the public API alone
            - pkg: github.com/spindle-go/spindle/actors
              desc: this layer uses the public API alone
        below-the-api:
          list-mode: lax
          files: ["**/internal/inspect/**", "**/actors/**", "**/internal/engine/**", "**/matching/**", "**/rendezvous/**", "**/shm/**", "**/verbs/**", "**/plugins/**", "!$test", "!**/cmd/**"]
          deny:
            - pkg: github.com/spindle-go/spindle$
              desc: the root package is above this layer
        below-control:
          list-mode: lax
          files: ["**/internal/engine/**", "**/matching/**", "**/rendezvous/**", "**/shm/**", "**/verbs/**", "**/plugins/**", "!$test"]
          deny:
            - pkg: github.com/spindle-go/spindle/actors
              desc: the control plane is above this layer
        below-data:
          list-mode: lax
          files: ["**/matching/**", "**/rendezvous/**", "**/shm/**", "**/verbs/**", "**/plugins/**", "!$test"]
          deny:
            - pkg: github.com/spindle-go/spindle/internal/engine
              desc: the engine is above this layer
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable:
    - gofmt
