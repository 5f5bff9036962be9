# COMPONENTS=authproxy,extensions narrows a target to those components.
COMPONENTS ?=
# Of `make dist` and `make push`: amd64, arm64 or amd64,arm64.
ARCH ?= amd64
# Of `make bench`: usual, or large for ten times the load.
SIZE ?= usual
# Of `make bench`: SCENARIOS=idle runs only those.
SCENARIOS ?=
# Of `make test`: RACE=1 builds the tests and the operators with the race detector.
RACE ?=
# Of `make soak`.
MINUTES ?= 30

# The settings of the images, so that Go compiles each library once for tests and images alike.
export CGO_ENABLED := 0
export GOFLAGS := $(sort $(shell go env GOFLAGS 2>/dev/null) -trimpath)

comma := ,
all := authproxy aaq-operator statussync extensions k3s-controlplane
chosen := $(subst $(comma), ,$(COMPONENTS))
modules := $(or $(chosen),shared $(all) deploy)
ifneq ($(filter-out $(all),$(chosen)),)
$(error there is no component "$(filter-out $(all),$(chosen))": choose from $(all))
endif

commands := $(addprefix bin/support/,dev local release e2e bench)
dev := bin/support/dev

.PHONY: help demo up down test e2e faults bench build dist push release compat upgrade soak generate lint tidy $(commands)
.NOTPARALLEL:

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9]+:.*## / {printf "make %-9s %s\n", $$1, $$2}' Makefile

demo: bin/support/local ## Start the local cluster and walk through each component
	@$< demo $(chosen)

up: bin/support/local ## Start the local cluster and install the charts
	@$< up $(chosen)

down: $(dev) ## Stop the local cluster and delete its state
	@$(dev) down

# The packages that start clusters go last, and one at a time. Go's cache of test results cannot see a change
# in a chart or in a program that a test builds. Vetting is the linter's job.
race = $(if $(RACE),CGO_ENABLED=1 GOFLAGS='$(GOFLAGS) -race')
test_packages = go list -f '{{if or .TestGoFiles .XTestGoFiles}}{{.ImportPath}} {{.TestImports}} {{.XTestImports}}{{end}}' $(modules:%=./%/...)
run_tests = cut -d ' ' -f 1 | $(race) RAPID_SEED=$${RAPID_SEED:-1} xargs -r go test -vet off -count 1 -timeout $(if $(RACE),90m,20m)
test: $(dev) ## Run every test, against real API servers
	@$(dev) programs $(chosen)
	@$(race) $(dev) build $(chosen)
	@packages=$$($(test_packages)) && echo "$$packages" | grep -v /shared/testbed | $(run_tests)
	@packages=$$($(test_packages)) && echo "$$packages" | grep /shared/testbed | $(run_tests) -p 1

e2e: bin/support/e2e ## Test the images and charts on a real kubelet (needs root), or on E2E_KUBECONFIG
	@$< --kubeconfig '$(E2E_KUBECONFIG)' --registry '$(REGISTRY)' --registry-for-pods '$(REGISTRY_FOR_PODS)' $(chosen)

faults: $(dev) ## Disturb every write of every fault scenario, in every way
	@$(dev) programs $(chosen)
	QUINTET_FAULTS=all go test -p 1 -count 1 -timeout 0 -v -run '^TestFaultRuns' $(modules:%=./%/...)

bench: bin/support/bench ## Start the local cluster and measure the operators
	@$< --size '$(SIZE)' --scenarios '$(SCENARIOS)' $(chosen)

build: $(dev) ## Build bin/<component>
	@$(dev) build $(chosen)

dist: bin/support/release ## Build each image and package each chart, into dist/
	@$< --arch '$(ARCH)' $(chosen)

push: bin/support/release ## Do what dist does, and publish both to REGISTRY
	@$< --arch '$(ARCH)' --registry '$(REGISTRY)' $(chosen)

release: bin/support/release ## Check, tag and build one component as VERSION. It pushes nothing.
	@last=$$(git tag --list --sort=-version:refname '$(firstword $(chosen))/v*' | head -n 1); test -z "$$last" || $(MAKE) --no-print-directory compat upgrade BASE="$$last"
	@bin/support/release --arch '$(ARCH)' --tag '$(VERSION)' $(chosen)

compat: $(dev) ## Fail if the Go API, CRDs, flags, values or metrics break what commit BASE promised
	@$(dev) compat '$(BASE)' $(chosen)

upgrade: $(dev) ## Install commit BASE, use it, upgrade to this checkout, and roll back
	@$(dev) programs
	QUINTET_BASE='$(BASE)' QUINTET_COMPONENTS='$(COMPONENTS)' go test -tags long -count 1 -timeout 0 -v -run TestUpgrading ./deploy/test

soak: $(dev) ## Run all five for MINUTES under steady change and restarts
	@$(dev) programs
	QUINTET_MINUTES='$(MINUTES)' go test -tags long -count 1 -timeout 0 -v -run TestSoak ./deploy/test

generate: $(dev) ## Update deep copies, CRDs, RBAC rules, the charts' common files and the reference pages
	@$(dev) generate $(chosen)

# The linter's cache keeps file names, so another checkout's would miss the rules that go by path.
lint: export GOLANGCI_LINT_CACHE := $(CURDIR)/bin/lint-cache
lint: $(dev) ## Run golangci-lint, helm lint and actionlint
	@actionlint=$$($(dev) which actionlint) && "$$actionlint"
	@helm=$$($(dev) which helm) && "$$helm" lint --strict --quiet $(addsuffix /chart,$(or $(chosen),$(all)))
	@lint=$$($(dev) which golangci-lint) && "$$lint" run $(modules:%=./%/...)

tidy: ## Give all modules the same dependency versions, and tidy every go.mod
	go work sync
	@for dir in $(modules) deploy/tools/*; do (cd $$dir && GOWORK=off go mod tidy) || exit; done

# Go knows better than make whether these are current.
$(commands):
	@command -v go >/dev/null || { echo "The program go is missing: Quintet needs Go 1.26.3 or later on PATH." >&2; exit 1; }
	@test -x $@ || echo "==> Compiling $@ (minutes, if Go has not compiled the libraries before)"
	@go build -ldflags -w -o $@ ./deploy/cmd/$(@F)
