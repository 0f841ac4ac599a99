VENV := target/venv
export PATH := $(CURDIR)/$(VENV)/bin:$(CURDIR)/tests/programs/node_modules/.bin:$(PATH)
export PYTHONDONTWRITEBYTECODE := 1

.PHONY: demo test bench release lint test-rust test-python test-browser build servers queries
.NOTPARALLEL:

demo: servers
	cargo run --locked --bin countersign -- demo

test: lint test-rust test-python test-browser

lint: $(VENV) tests/browser/node_modules tests/programs/node_modules
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	buf lint
	buf format --diff --exit-code
	ruff format --check
	ruff check
	mypy --strict --cache-dir target/mypy sdk/python/src
	npm --prefix tests/browser run lint

test-rust: build
	cargo test --locked --workspace

test-python: build $(VENV) tests/programs/node_modules
	pytest tests/python

test-browser: build tests/browser/node_modules
	scripts/require chromium
	npm --prefix tests/browser test

# PARTS may also name stored and memory, which take a quarter of an hour.
PARTS := records expiry
bench: release $(VENV)
	target/release/examples/bench $(PARTS)

release: servers
	cargo build --locked --release --workspace --bin countersign --example bench

# The tests start the binary and the examples, so those come first.
build: servers
	cargo build --locked --workspace --all-targets

servers:
	@scripts/require postgresql nats-server

# After a change to a query or a migration.
queries: servers
	scripts/describe-queries

$(VENV): $(wildcard tests/*/requirements.txt) sdk/python/pyproject.toml
	scripts/require python3-venv
	python3 -m venv $@
	$@/bin/pip install --quiet $(addprefix -r ,$(filter %.txt,$^)) -e 'sdk/python[langgraph]'
	touch $@

%/node_modules: %/package-lock.json
	scripts/require npm
	npm --prefix $* ci --no-audit --no-fund
	touch $@
