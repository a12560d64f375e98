# The usual jobs. Each needs only Go, unless its comment says otherwise.

# These packages share state between goroutines.
RACE_PACKAGES = ./activities ./config ./receiver ./worker ./workflows ./internal/admin/... ./internal/cluster/... ./internal/destination/... \
	./internal/disk/... ./internal/flow/... ./internal/httponce ./internal/keyfetch ./internal/ops/... ./internal/server/... ./internal/store
BENCH ?= Idle
PLATFORMS ?= linux/amd64 linux/arm64 darwin/arm64 windows/amd64
FUZZTIME ?= 5m

.PHONY: build dist dist-all test test-short test-race lint compatibility bench fuzz generate ci

# Builds ./perch.
build:
	go build -o perch ./cmd/perch

# Builds an archive for this machine in dist/, and on Linux also a .deb and an .rpm.
dist:
	GOGC=400 go run -C deploy/dist .

# Builds the same for each of PLATFORMS, and a container image for each that is Linux.
dist-all:
	GOGC=400 go run -C deploy/dist . -images -platforms '$(PLATFORMS)'

# Runs every test. A test that needs a program which is not installed is skipped.
test:
	go test -timeout 40m ./...

# Runs the fast tests.
test-short:
	go test -short ./...

# Runs the race detector, which needs a C compiler.
test-race:
	go test -race $(RACE_PACKAGES)

# Runs the static checks. It needs golangci-lint.
lint:
	@unformatted="$$(gofmt -l .)"; [ -z "$$unformatted" ] || { echo "run gofmt on: $$unformatted"; exit 1; }
	golangci-lint run ./...
	go vet ./...
	go vet -C test/bench/peers .
	go vet -C deploy/dist .
	go run go.temporal.io/sdk/contrib/tools/workflowcheck@v0.6.0 -config .ci/workflowcheck.yaml ./workflows ./examples/workflow

# Checks that programs written for each release still work. It needs the git history.
compatibility:
	.ci/compatibility

# Runs the benchmarks whose names match BENCH, as in: make bench BENCH=Drain
bench:
	go test ./test/bench -run '^$$' -bench '$(BENCH)' -timeout 2h

# Runs each fuzz test for FUZZTIME. By default, Go would spend up to a minute of that on shrinking each new input.
fuzz:
	grep -ro --include='*_test.go' '^func Fuzz[A-Za-z]*' . | while IFS=': ' read -r file _ name; do \
		go test "$$(dirname "$$file")" -run '^$$' -fuzz "^$$name\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 10x || exit; \
	done

# Writes the config's JSON Schema and the operator API's OpenAPI description.
generate:
	go test ./config -run SchemaFollows -update
	go test ./internal/admin -run OpenAPI -update

# Installs what the checks need, and runs them all. It needs Debian, Node.js and micromamba.
ci:
	.ci/run
