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
      # Imports point down the layers of docs/architecture.md only. Each rule keeps one
      # layer from all folders but its own and those above, so a new folder starts as a leaf.
      rules:
        programs:
          list-mode: lax
          files: ["!$test", "!${base-path}/{cmd,examples,test}/**"]
          deny:
            - {pkg: github.com/spindle-go/spindle/cmd, desc: it is above this layer}
            - {pkg: github.com/spindle-go/spindle/examples, desc: it is above this layer}
            - {pkg: github.com/spindle-go/spindle/test, desc: it is above this layer}
        observe:
          list-mode: lax
          files: ["!$test", "!${base-path}/{cmd,examples,test,observe}/**"]
          deny:
            - {pkg: github.com/spindle-go/spindle/observe, desc: it is above this layer}
        services-and-jobs:
          list-mode: lax
          files: ["!$test", "!${base-path}/{cmd,examples,test,observe,remote,rpc,stream,pubsub,job,cuda,internal/jobwire}/**"]
          deny:
            - {pkg: github.com/spindle-go/spindle/remote, desc: it is above this layer}
            - {pkg: github.com/spindle-go/spindle/rpc, desc: it is above this layer}
            - {pkg: github.com/spindle-go/spindle/stream, desc: it is above this layer}
            - {pkg: github.com/spindle-go/spindle/pubsub, desc: it is above this layer}
            - {pkg: github.com/spindle-go/spindle/job, desc: it is above this layer}
            - {pkg: github.com/spindle-go/spindle/cuda, desc: it is above this layer}
            - {pkg: github.com/spindle-go/spindle/internal/jobwire, desc: it is above this layer}
        group:
          list-mode: lax
          files: ["!$test", "!${base-path}/{cmd,examples,test,observe,remote,rpc,stream,pubsub,job,cuda,internal/jobwire,group}/**"]
          deny:
            - {pkg: github.com/spindle-go/spindle/group, desc: it is above this layer}
        datatype:
          list-mode: lax
          files: ["!$test", "!${base-path}/{cmd,examples,test,observe,remote,rpc,stream,pubsub,job,cuda,internal/jobwire,group,datatype}/**"]
          deny:
            - {pkg: github.com/spindle-go/spindle/datatype, desc: it is above this layer}
        api:
          list-mode: lax
          files: ["!$test", "!${base-path}/{cmd,examples,test,observe,remote,rpc,stream,pubsub,job,cuda,internal/jobwire,group,datatype}/**", "!${base-path}/*.go"]
          deny:
            - {pkg: github.com/spindle-go/spindle$, desc: it is above this layer}
        recording:
          list-mode: lax
          files: ["!$test", "!${base-path}/{cmd,examples,test,observe,remote,rpc,stream,pubsub,job,cuda,internal/jobwire,group,datatype,internal/inspect}/**", "!${base-path}/*.go"]
          deny:
            - {pkg: github.com/spindle-go/spindle/internal/inspect, desc: it is above this layer}
        control:
          list-mode: lax
          files: ["!$test", "!${base-path}/{cmd,examples,test,observe,remote,rpc,stream,pubsub,job,cuda,internal/jobwire,group,datatype,internal/inspect,actors,internal/handshake}/**", "!${base-path}/*.go"]
          deny:
            - {pkg: github.com/spindle-go/spindle/actors, desc: it is above this layer}
            - {pkg: github.com/spindle-go/spindle/internal/handshake, desc: it is above this layer}
        data:
          list-mode: lax
          files: ["!$test", "!${base-path}/{cmd,examples,test,observe,remote,rpc,stream,pubsub,job,cuda,internal/jobwire,group,datatype,internal/inspect,actors,internal/handshake,internal/engine}/**", "!${base-path}/*.go"]
          deny:
            - {pkg: github.com/spindle-go/spindle/internal/engine, desc: it is above this layer}
        logic:
          list-mode: lax
          files: ["!$test", "!${base-path}/{cmd,examples,test,observe,remote,rpc,stream,pubsub,job,cuda,internal/jobwire,group,datatype,internal/inspect,actors,internal/handshake,internal/engine,matching,rendezvous}/**", "!${base-path}/*.go"]
          deny:
            - {pkg: github.com/spindle-go/spindle/matching, desc: it is above this layer}
            - {pkg: github.com/spindle-go/spindle/rendezvous, desc: it is above this layer}
        transports:
          list-mode: lax
          files: ["!$test", "!${base-path}/{cmd,examples,test,observe,remote,rpc,stream,pubsub,job,cuda,internal/jobwire,group,datatype,internal/inspect,actors,internal/handshake,internal/engine,matching,rendezvous,shm,verbs,plugins/*,internal/ring,internal/relink,internal/settings}/**", "!${base-path}/*.go"]
          deny:
            - {pkg: github.com/spindle-go/spindle/shm, desc: it is above this layer}
            - {pkg: github.com/spindle-go/spindle/verbs, desc: it is above this layer}
            - {pkg: github.com/spindle-go/spindle/plugins/, desc: it is above this layer}
            - {pkg: github.com/spindle-go/spindle/internal/ring, desc: it is above this layer}
            - {pkg: github.com/spindle-go/spindle/internal/relink, desc: it is above this layer}
            - {pkg: github.com/spindle-go/spindle/internal/settings, desc: it is above this layer}
        contract:
          list-mode: lax
          files: ["!$test", "${base-path}/{internal,snapshot,profile}/**", "!${base-path}/internal/{inspect,handshake,engine,ring,relink,settings}/**"]
          deny:
            - {pkg: github.com/spindle-go/spindle/plugins, desc: it is above this layer}
        on-the-api:
          list-mode: lax
          files: ["!$test", "${base-path}/{remote,rpc,stream,pubsub,job,group,datatype,observe}/**"]
          allow:
            - github.com/spindle-go/spindle/internal/jobwire
            - github.com/spindle-go/spindle/internal/size
            - github.com/spindle-go/spindle/internal/snapwire
            - github.com/spindle-go/spindle/internal/tracefile
          deny:
            - {pkg: github.com/spindle-go/spindle/internal, desc: this layer uses the public API alone}
            - {pkg: github.com/spindle-go/spindle/actors, desc: this layer uses the public API alone}
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable:
    - gofmt
