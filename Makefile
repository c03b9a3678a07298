PYTHON ?= python3
BIN := .venv/bin
CONFORMANCE_ENVIRONMENTS ?= $(HOME)/.cache/pynq-harness-conformance

# Each run under test is a new process, which would compile the package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-long lint conformance finn-check rtl-test bench

demo: .venv/.installed
	$(BIN)/pytest suites/ --board zcu104-01 --seconds 5

# More workers than cores: many tests wait for a simulated board or for a deadline.
test: .venv/.with-dev
	$(BIN)/pytest -n 4 --dist loadgroup -m "not long"

test-long: .venv/.with-dev
	$(BIN)/pytest -n 5 --dist loadgroup -m long

lint: .venv/.with-train
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

# As root, after .ci/install-conformance.
conformance: .venv/.with-dev
	CONFORMANCE_ENVIRONMENTS="$(CONFORMANCE_ENVIRONMENTS)" $(BIN)/pytest tests/conformance

finn-check: .venv/.with-dev
	bash .ci/install-finn "$(CONFORMANCE_ENVIRONMENTS)/finn-plus"
	FINN_ENVIRONMENT="$(CONFORMANCE_ENVIRONMENTS)/finn-plus" $(BIN)/pytest tests/finn

# After .ci/install-rtl.
rtl-test: .venv/.with-dev
	RTL_TESTS=1 $(BIN)/pytest -n 2 tests/rtl

# The peers need .ci/install-conformance. For example: make bench ARGS="--dataset test.zip rack"
bench: .venv/.with-dev
	CONFORMANCE_ENVIRONMENTS="$(CONFORMANCE_ENVIRONMENTS)" $(BIN)/python -m benchmarks $(ARGS)

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.with-dev: .venv/.installed
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@

# mypy needs PyTorch's types. With it installed, the tests of training run too.
.venv/.with-train: .venv/.with-dev
	$(BIN)/pip install --quiet torch==2.13.0
	touch $@
