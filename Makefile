GOLANGCI_LINT := v2.15.0
GOVULNCHECK := v1.10.0
TOOLS := $(CURDIR)/.tools
# The race detector needs a C compiler.
RACE := $(shell command -v "$$(go env CC)" >/dev/null && [ "$$(go env CGO_ENABLED)" = 1 ] && echo -race)
NODE_MODULES := examples/interop/node_modules
VENV := $(TOOLS)/venv

.PHONY: build demo test interop lint lint-js vulncheck filters schema
.PHONY: build demo test interop lint lint-rust vulncheck filters
.PHONY: build demo test interop lint lint-js lint-py vulncheck filters

build:
	CGO_ENABLED=0 go build -o bin/sluice ./cmd/sluice

demo: build
	bin/sluice demo --once --listen 127.0.0.1:0

test:
	go test $(RACE) ./...

# Checks against other programs. docs/development.md lists what they need.
interop: $(NODE_MODULES) $(VENV)
	PATH="$(VENV)/bin:$$PATH" go test -tags interop -run '^TestInterop' -count 1 ./...

lint: $(TOOLS)/golangci-lint-$(GOLANGCI_LINT)/golangci-lint
	go vet -tags interop ./...
	$< run

$(TOOLS)/golangci-lint-$(GOLANGCI_LINT)/golangci-lint:
	GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT)

lint-js: $(NODE_MODULES)
	$</.bin/tsc -p examples/interop
	$</.bin/eslint -c examples/interop/eslint.config.js examples/interop $(wildcard host/admin/console)

$(NODE_MODULES): examples/interop/package-lock.json
	cd $(@D) && npm ci --no-audit --no-fund
	touch $@
# Needs cargo with rustfmt, clippy and the wasm32-unknown-unknown target.
lint-rust:
	rustfmt --check --edition 2021 guest-sdk/starter/rust/src/lib.rs
	for crate in guest-sdk/rust examples/filters/minify host/sandbox/testdata/conformance-rust; do \
		(cd $$crate && cargo fmt --check && cargo clippy -q --all-targets -- -D warnings && \
			cargo clippy -q --target wasm32-unknown-unknown -- -D warnings) || exit 1; \
	done

lint-py: $(VENV)
	cd examples/interop && $</bin/ruff check --no-cache *.py && $</bin/ruff format --no-cache --check *.py
	cd examples/interop && $</bin/mypy --strict --cache-dir $(TOOLS)/mypy *.py

$(VENV): examples/interop/requirements.txt
	python3 -m venv $@
	$@/bin/pip install --quiet -r $<
	touch $@

vulncheck:
	go run golang.org/x/vuln/cmd/govulncheck@$(GOVULNCHECK) ./...

# Rebuilds the embedded module of built-in filters.
filters:
	go generate ./filters

# Rewrites the JSON Schema for editors, after a change to a configuration type.
schema: build
	bin/sluice schema > docs/sluice.schema.json
