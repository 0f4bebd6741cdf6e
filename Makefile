# Each target sets up what it needs, in .venv.
#   make harvest [REPO=path-or-url] [TASKSET=folder] [ARGS='--last 50']
#   make audit [TASKSET=folder] [ARGS='--model openai/NAME']
#   make test [ARGS='-k grading']
#   make coverage
#   make lint
#   make bench [ARGS='scale twins'] [CLONES=folder] ...

PYTHON ?= python3
BIN := .venv/bin
export PYTHON REPO TASKSET

.PHONY: harvest audit test coverage lint bench sandbox

harvest: .venv/installed sandbox
ifeq ($(value REPO),)
	@$(BIN)/python scripts/demo_repository.py .venv/demo/orders
	@$(BIN)/taskmine harvest .venv/demo/orders --taskset "$${TASKSET:-demo-taskset}" $(ARGS)
else
	@$(BIN)/taskmine harvest "$$REPO" $${TASKSET:+--taskset "$$TASKSET"} $(ARGS)
endif

# With no task set named or in its usual place, the demonstration's.
audit: .venv/installed sandbox
	@usual=$${TASKMINE_TASKSET:-taskset}; [ -d "$$usual" ] || [ ! -d demo-taskset ] || usual=demo-taskset; \
	$(BIN)/taskmine audit --taskset "$${TASKSET:-$$usual}" $(ARGS)

test: .venv/installed-dev sandbox
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 8 $(ARGS)

coverage: .venv/installed-dev sandbox
	$(BIN)/coverage erase
	$(BIN)/coverage run -m pytest --numprocesses auto --maxprocesses 8 $(ARGS)
	$(BIN)/coverage combine --quiet
	$(BIN)/coverage report

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed-dev sandbox
	sh scripts/bench/run.sh $(ARGS)

sandbox: .venv/installed
	@sh scripts/set_up.sh sandbox

.venv/installed: pyproject.toml
	@sh scripts/set_up.sh install .
	@touch $@

.venv/installed-dev: .venv/installed
	@sh scripts/set_up.sh install '.[dev]'
	@touch $@
