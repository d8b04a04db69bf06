VENV ?= .venv
PYTHON ?= python3

.PHONY: demo test lint bench setup

demo: setup
	$(VENV)/bin/vfc-gpis demo --out out/demo

test: setup $(VENV)/.browser
	tools/isolated $(VENV)/bin/python -m pytest $(TEST_ARGS)

lint: setup
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports

# Every benchmark with its defaults. The soak run is long, and so is started by hand.
bench: setup
	@status=0; for script in $(filter-out %/soak.py,$(shell grep -l __main__ benchmarks/*.py)); do \
		echo "== $$script"; tools/isolated $(VENV)/bin/python $$script || status=1; done; \
		exit $$status

setup: $(VENV)/.ready

$(VENV)/.ready: setup.py requirements.txt $(wildcard tools/install-*)
	tools/install-environment $(VENV) $(PYTHON)
	@touch $@

$(VENV)/.browser: | setup
	tools/install-system-packages chromium
	@touch $@
