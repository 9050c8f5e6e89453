# `make test` is the whole check, and `make test-short` the loop for development. CONTRIBUTING.md describes both.

TOOLS        := $(CURDIR)/.tools
LINT_VERSION := 2.16.0
LINT_HOME    := $(TOOLS)/golangci-lint-$(LINT_VERSION)
LINT         := $(LINT_HOME)/bin/golangci-lint

# These are installed only where the system's are unsuitable.
RUST_VERSION := 1.96.0
NODE_VERSION := 26
export PATH  := $(TOOLS)/rust/bin:$(TOOLS)/node/bin:$(PATH)
# make may look up a command on the PATH that it started with.
CARGO        := env cargo

directories = $(sort $(dir $(1)))
find_sources = find . -name '*.go' -not -path './.*' -not -path './target/*' -not -path './tests/bench/*' -not -path '$(PLUGIN)/*'

# Code that `./...` omits on Linux: test data, guests, and the files for other systems.
PLUGIN           := ./runtime/internal/processor/wasm/testdata/plugin
TESTDATA          = $(call directories,$(shell $(find_sources) -path '*/testdata/*'))
TESTDATA_GUESTS   = $(call directories,$(shell grep -rlE --include='*.go' '^//go:(build wasip1|wasm)|guest\.Handle' $(TESTDATA)))
NATIVE_PACKAGES   = ./... $(filter-out $(TESTDATA_GUESTS),$(TESTDATA))
GUEST_PACKAGES    = $(TESTDATA_GUESTS) $(call directories,$(shell $(find_sources) -name '*_wasip1.go'))
PORTABLE_PACKAGES = $(call directories,$(shell $(find_sources) -exec grep -lE '^//go:build .*(!linux|!unix|windows)' {} +))

.PHONY: build test test-short test-go test-rust test-javascript lint lint-go lint-rust lint-javascript linter programs cross dist demo bench soak fuzz spectest

build:
	go build -o bin/ ./cmd/sluice

test: programs linter
	.ci/check "$(TOOLS)"

test-go:
	CGO_ENABLED=1 go test -race -timeout 40m ./...

test-rust:
	$(CARGO) test --quiet --workspace

test-javascript:
	cd guest-sdk/js && node --test "test/*.test.ts"
	cd modules && npm ci --prefer-offline --no-audit --no-fund --loglevel error && npm test

# It omits the race detector, and the suites that start sluice processes, fail Redis over or compile many guests.
SLOW_PACKAGES := /tests|/modules/|/queues/redisqueue|/processor/wasm
test-short: programs
	go test $(shell go list ./... | grep -vE '$(SLOW_PACKAGES)')

lint: programs linter lint-go lint-rust lint-javascript

RUN_LINT := "$(LINT)" run --config "$(CURDIR)/.golangci.yml"
AS_GUEST := GOOS=wasip1 GOARCH=wasm

lint-go:
	$(RUN_LINT) $(NATIVE_PACKAGES)
	GOOS=windows $(RUN_LINT) --tests=false $(PORTABLE_PACKAGES)
	$(AS_GUEST) $(RUN_LINT) $(GUEST_PACKAGES)
	cd $(PLUGIN) && $(AS_GUEST) $(RUN_LINT)
	cd tests/bench && $(RUN_LINT) && $(AS_GUEST) $(RUN_LINT) ./guests/...

lint-rust:
	$(CARGO) fmt --all --check
	$(CARGO) clippy --quiet --workspace --all-targets -- -D warnings
	$(CARGO) clippy --quiet --workspace --target wasm32-unknown-unknown -- -D warnings

lint-javascript:
	.ci/check-javascript

cross:
	GOOS=windows GOARCH=amd64 go build ./...
	GOOS=darwin GOARCH=arm64 go build ./...
	GOOS=linux GOARCH=arm64 go build ./...

PLATFORMS := linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64
dist:
	.ci/dist $(PLATFORMS)

demo:
	go run ./modules/demo

# ONLY is a regular expression that selects scenarios by name.
SEED ?= 1
bench: programs
	cd tests/bench && npm ci --no-audit --no-fund --loglevel error && go run . -only '$(value ONLY)' -seed $(SEED)

# STORE is disk, redis, cluster or sentinel; all by default.
soak: programs
	go test ./tests/faults -run 'TestSoak/$(STORE)' -soak=1 -v -count=1 -timeout 2h

FUZZTIME ?= 5m
fuzz: programs
	@git grep -o '^func Fuzz[A-Za-z]*' | while IFS=': ' read -r file _ target; do \
		go test "./$$(dirname "$$file")" -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) || exit; \
	done

# By default, the copy of the WebAssembly specification's tests in wazero's module.
SLUICE_SPECTEST_DIR ?= $(shell go list -f '{{.Dir}}' github.com/tetratelabs/wazero)/internal/integration_test/spectest/v2/testdata
spectest: programs
	SLUICE_SPECTEST_DIR="$(SLUICE_SPECTEST_DIR)" go test -tags spectest -count=1 -run '^TestSpec$$' -v ./runtime/internal/processor/wasm/rewrite

# An installer that needs micromamba, and finds none, adds its program to .tools/missing.
programs:
	@mkdir -p "$(TOOLS)" && : >"$(TOOLS)/missing"
	@.ci/install-programs "$(TOOLS)/missing"
	@.ci/install-rust $(RUST_VERSION) "$(TOOLS)"
	@.ci/install-node $(NODE_VERSION) "$(TOOLS)"
	@.ci/install-redis "$(TOOLS)"

# The linter reads only code of the Go release that compiled it, so it is built here.
linter:
	@test -x "$(LINT)" || GOBIN="$(LINT_HOME)/bin" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(LINT_VERSION)
