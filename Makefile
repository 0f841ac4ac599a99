VENV := target/venv
RELEASED := crates/e2e/fixtures/released
export PATH := $(CURDIR)/$(VENV)/bin:$(CURDIR)/target/node/bin:$(CURDIR)/tests/programs/node_modules/.bin:$(PATH)
export PYTHONDONTWRITEBYTECODE := 1

.PHONY: demo test lint test-rust test-python test-typescript test-adapters test-browser test-postgres chaos bench dist check-packages \
	fixtures queries build release servers test-servers node typescript-sdk
.NOTPARALLEL:

demo: servers
	cargo run --locked --bin countersign -- demo

test: lint test-rust test-python test-typescript test-adapters test-browser

lint: $(VENV) tests/browser/node_modules tests/programs/node_modules examples/chat/node_modules
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	@if command -v cargo-deny >/dev/null; then cargo deny --locked check licenses bans; else echo "skipped cargo-deny: it is not installed"; fi
	buf lint
	buf format --diff --exit-code
	for contract in $(RELEASED)/*/contract.binpb; do buf breaking --against $$contract || exit; done
	ruff format --check
	ruff check
	mypy --strict --cache-dir target/mypy sdk/python/src
	mypy --strict --cache-dir target/mypy --exclude test_ tests/chaos crates/e2e/bench
	for package in tests/browser sdk/typescript examples/chat; do npm --prefix $$package run lint || exit; done

# These need what not every machine has, so cargo lists them as ignored.
OPTIONAL_TESTS = $(if $(wildcard ../shared/data/chinook.sql),chinook::tracks) $(if $(shell command -v grpcurl),chinook::grpcurl)
test-rust: build test-servers
	scripts/with-servers cargo test --locked --workspace --no-fail-fast
	$(if $(strip $(OPTIONAL_TESTS)),cargo test --locked --workspace --test e2e -- --ignored $(OPTIONAL_TESTS))
	for pooler in stock prepared; do SHOP_POOLER=$$pooler scripts/with-servers cargo test --locked --workspace --test e2e -- tables:: || exit; done

test-python: build test-servers $(VENV) tests/programs/node_modules tests/browser/node_modules typescript-sdk
	scripts/with-servers pytest tests/python
	pytest tests/differential
	pytest tests/chaos
	scripts/with-servers pytest tests/deploy

test-typescript: build typescript-sdk
	npm --prefix sdk/typescript test

test-adapters: build $(VENV) typescript-sdk
	scripts/with-servers pytest tests/conformance

test-browser: build tests/browser/node_modules tests/programs/node_modules examples/chat/node_modules
	scripts/require chromium firefox-esr openssl
	npm --prefix tests/browser test
	npm --prefix tests/browser run test:firefox

VERSIONS := 14 15 16 17 18
test-postgres: build test-servers $(VENV)
	scripts/test-postgres $(VERSIONS)

SEED := 1
chaos: release test-servers $(VENV)
	COUNTERSIGN_BIN=target/release/countersign python tests/chaos/run.py --actions 100000 --faults 1000 --seed $(SEED)

# docs/performance.md lists the other parts.
PARTS := rates waiters records sql expiry
bench: release $(VENV)
	target/release/examples/bench $(PARTS)

dist: $(VENV) sdk/typescript/node_modules
	cargo build --locked --profile dist --bin countersign
	scripts/dist

check-packages: servers
	cargo package --locked --workspace
	scripts/check-install

# Once for each release.
fixtures: build tests/programs/node_modules
	cargo test --locked --workspace --test e2e -- --ignored record_this_release
	buf build --exclude-source-info --output $(RELEASED)/$$(target/debug/countersign --version | cut -d ' ' -f 2)/contract.binpb

# After a change to a query or a migration.
queries: servers
	scripts/describe-queries

# The tests start the binary and the examples, so those come first.
build: servers
	cargo build --locked --workspace --all-targets

release: servers
	cargo build --locked --release --workspace --bin countersign --example bench

servers:
	@scripts/require postgresql nats-server

test-servers: servers
	@scripts/require pgbouncer postgis openssl

$(VENV): $(wildcard tests/*/requirements.txt) sdk/python/pyproject.toml
	scripts/require python3-venv
	python3 -m venv $@
	$@/bin/pip install --quiet $(addprefix -r ,$(filter %.txt,$^)) -e 'sdk/python[langgraph,module,openai-agents,pydantic-ai]'
	touch $@

# The AI SDK needs Node.js 22, and the tests run TypeScript as it is, which came with 22.18. Debian's is older.
node:
	@node -e 'process.exit(process.features.typescript ? 0 : 1)' 2>/dev/null \
		|| micromamba create --yes --quiet --prefix $(CURDIR)/target/node --channel conda-forge nodejs=22 \
		|| { echo "Install Node.js 22.18 or later, and try again." >&2; exit 1; }

typescript-sdk: sdk/typescript/node_modules
	npm --prefix sdk/typescript run build

examples/chat/node_modules: | typescript-sdk

%/node_modules: %/package-lock.json | node
	npm --prefix $* ci --no-audit --no-fund
	touch $@
