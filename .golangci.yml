version: "2"

run:
  build-tags: [spectest, extismsuite]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocritic
    - misspell
    - modernize
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      rules:
        abi:
          list-mode: strict
          files: ["${base-path}/abi/**", "!$test"]
          allow: [$gostd]
        guest-sdk:
          list-mode: strict
          files: ["${base-path}/guest-sdk/**", "!$test"]
          allow:
            - $gostd
            - github.com/sluice/sluice/abi
            - github.com/sluice/sluice/guest-sdk
        queues:
          list-mode: lax
          files: ["${base-path}/queues/**", "!$test"]
          allow:
            - github.com/sluice/sluice/internal
            - github.com/sluice/sluice/queues
          deny:
            - pkg: github.com/sluice/sluice
              desc: a store knows nothing of messages
        runtime:
          list-mode: lax
          files: ["${base-path}/runtime/**", "!$test"]
          allow:
            - github.com/sluice/sluice/abi
            - github.com/sluice/sluice/guest-sdk/guest$
            - github.com/sluice/sluice/guest-sdk/js$
            - github.com/sluice/sluice/internal
            - github.com/sluice/sluice/queues$
            - github.com/sluice/sluice/runtime
          deny:
            - pkg: github.com/sluice/sluice
              desc: imports run cmd -> server -> runtime -> queues, abi
        server:
          list-mode: lax
          files: ["${base-path}/server/**", "!$test"]
          deny:
            - pkg: github.com/sluice/sluice/cmd
              desc: imports run cmd -> server -> runtime -> queues, abi
            - pkg: github.com/sluice/sluice/queues
              desc: the server reaches the store through the runtime
        # In runtime/internal, a package imports only from the layers below its own. Each rule exempts one package and those above it.
        worker:
          files: ["${base-path}/runtime/internal/**", "!${base-path}/runtime/internal/worker/**", "!$test"]
          deny: [{pkg: github.com/sluice/sluice/runtime/internal/worker, desc: worker is not below this package}]
        executor:
          files: ["${base-path}/runtime/internal/**", "!${base-path}/runtime/internal/{worker,executor}/**", "!$test"]
          deny: [{pkg: github.com/sluice/sluice/runtime/internal/executor, desc: executor is not below this package}]
        notify:
          files: ["${base-path}/runtime/internal/**", "!${base-path}/runtime/internal/{worker,executor,notify}/**", "!$test"]
          deny: [{pkg: github.com/sluice/sluice/runtime/internal/notify, desc: notify is not below this package}]
        trigger:
          files: ["${base-path}/runtime/internal/**", "!${base-path}/runtime/internal/{worker,executor,trigger}/**", "!$test"]
          deny: [{pkg: github.com/sluice/sluice/runtime/internal/trigger, desc: trigger is not below this package}]
        source:
          files: ["${base-path}/runtime/internal/**", "!${base-path}/runtime/internal/{worker,executor,source}/**", "!$test"]
          deny: [{pkg: github.com/sluice/sluice/runtime/internal/source, desc: source is not below this package}]
        search:
          files: ["${base-path}/runtime/internal/**", "!${base-path}/runtime/internal/{worker,executor,search}/**", "!$test"]
          deny: [{pkg: github.com/sluice/sluice/runtime/internal/search, desc: search is not below this package}]
        messaging:
          files: ["${base-path}/runtime/internal/**", "!${base-path}/runtime/internal/{worker,executor,notify,trigger,source,search,messaging}/**", "!$test"]
          deny: [{pkg: github.com/sluice/sluice/runtime/internal/messaging, desc: messaging is not below this package}]
        flow:
          files: ["${base-path}/runtime/internal/**", "!${base-path}/runtime/internal/{worker,executor,notify,trigger,source,search,flow}/**", "!$test"]
          deny: [{pkg: github.com/sluice/sluice/runtime/internal/flow, desc: flow is not below this package}]
        backup:
          files: ["${base-path}/runtime/internal/**", "!${base-path}/runtime/internal/{worker,executor,notify,trigger,source,search,backup}/**", "!$test"]
          deny: [{pkg: github.com/sluice/sluice/runtime/internal/backup, desc: backup is not below this package}]
        keyrotation:
          files: ["${base-path}/runtime/internal/**", "!${base-path}/runtime/internal/{worker,executor,notify,trigger,source,search,backup,keyrotation}/**", "!$test"]
          deny: [{pkg: github.com/sluice/sluice/runtime/internal/keyrotation, desc: keyrotation is not below this package}]
        catalog:
          files: ["${base-path}/runtime/internal/**", "!${base-path}/runtime/internal/{worker,executor,notify,trigger,source,search,messaging,flow,backup,keyrotation,catalog}/**", "!$test"]
          deny: [{pkg: github.com/sluice/sluice/runtime/internal/catalog, desc: catalog is not below this package}]
        auth:
          files: ["${base-path}/runtime/internal/**", "!${base-path}/runtime/internal/{worker,executor,notify,trigger,source,search,messaging,flow,backup,keyrotation,auth}/**", "!$test"]
          deny: [{pkg: github.com/sluice/sluice/runtime/internal/auth, desc: auth is not below this package}]
        endpoint:
          files: ["${base-path}/runtime/internal/**", "!${base-path}/runtime/internal/{worker,executor,notify,trigger,source,search,messaging,flow,backup,keyrotation,endpoint}/**", "!$test"]
          deny: [{pkg: github.com/sluice/sluice/runtime/internal/endpoint, desc: endpoint is not below this package}]
        storage:
          files: ["${base-path}/runtime/internal/**", "!${base-path}/runtime/internal/{worker,executor,notify,trigger,source,search,messaging,flow,backup,keyrotation,catalog,auth,endpoint,storage}/**", "!$test"]
          deny: [{pkg: github.com/sluice/sluice/runtime/internal/storage, desc: storage is not below this package}]
        leaves:
          list-mode: lax
          files: ["${base-path}/runtime/{model,internal/budget,internal/egress,internal/selfexec,internal/truncate}/**", "!$test"]
          deny:
            - {pkg: github.com/sluice/sluice/runtime/internal, desc: the lowest layer imports no other}
        client:
          list-mode: lax
          files: ["${base-path}/server/{api,client}/**", "!$test"]
          deny:
            - {pkg: github.com/sluice/sluice/runtime$, desc: "import runtime/model, so that a client does not compile wazero"}
        store-contract:
          list-mode: lax
          files: ["${base-path}/runtime/internal/**", "!**/runtime/internal/storage/**", "!$test"]
          deny:
            - pkg: github.com/sluice/sluice/queues
              desc: only storage uses the store
        wazero:
          list-mode: lax
          files: ["!**/runtime/internal/processor/wasm/**", "!$test"]
          deny:
            - pkg: github.com/tetratelabs/wazero
              desc: only processor/wasm imports wazero
        go-redis:
          list-mode: lax
          files: ["!**/queues/redisqueue/**", "!**/internal/redistest/**", "!**/sources/redisstream/**", "!**/modules/order-flow/**", "!$test"]
          deny:
            - pkg: github.com/redis/go-redis
              desc: only redisqueue, the stream source and its example import go-redis
        bbolt:
          list-mode: lax
          files: ["!**/queues/diskqueue/**", "!$test"]
          deny:
            - pkg: go.etcd.io/bbolt
              desc: only diskqueue imports bbolt
        echo:
          list-mode: lax
          files: ["!${base-path}/server/**", "!$test"]
          deny:
            - pkg: github.com/labstack/echo
              desc: only the server imports Echo
  exclusions:
    presets: [comments, std-error-handling]
    rules:
      # The benchmarks drive the peers and their dependencies directly.
      - path: ^tests/bench/
        linters: [depguard]
      # It does not see that the host calls a guest's exports.
      - path: _wasip1\.go$|/testdata/|^tests/bench/guests/
        linters: [unused]

formatters:
  enable: [gofmt, gci]
  settings:
    gci:
      sections: [standard, default, "prefix(github.com/sluice/sluice)"]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
