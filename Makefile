# make demo    start a hub and three spokes, deploy the example, and watch the canary stop a bad release
# make clean   stop them and delete their data
# make pictures  run the demo, and make the README's pictures of its plan and report (needs Chromium)
# make quick   ruff, mypy, the import contracts and the unit tests; no servers, and under a minute
# make test    lint, pytest and molecule; each is also a target
# make test-matrix  the tests with servers on the oldest and newest releases (pytest options: TESTS=...)
# make docs    build the manual as a site with search, in .cache/docs/html
# make changelog  move changelogs/fragments into the changelog, and write CHANGELOG.md
# make returns copy tools/returns.yml into the modules' documentation
# make build REPOSITORY=URL  the tarball for Galaxy, which requires the URL of the source
# make bench   time `deploy` beside kubernetes.core, kubectl and helm (options: BENCH=--help)
# make health-figures SCRIPTS=DIR  compare our health with Argo CD's, given its resource_customizations
# make helm-parity CHARTS=DIR  compare what those charts become under us and under Helm (options: PARITY=--help)

PYTHON ?= python3
NEWEST_PYTHON ?= python3.13
VENV ?= .venv
BIN := $(VENV)/bin
COLLECTIONS := .cache/collections
LINK := $(COLLECTIONS)/ansible_collections/hubspoke/k8s
PACKAGE := ansible_collections.hubspoke.k8s
# Three workers keep two cores busy, since tests often wait. tests/conftest.py orders the files.
PYTEST := pytest -n 3 --dist loadfile --no-loadscope-reorder
# antsibull-docs copies the whole collection, so it gets one without the checkout's caches and links.
INSTALLED := $(CURDIR)/.cache/installed
IMPORTER := $(CURDIR)/.cache/importer
DEMO := .cache/demo
OLDEST := .cache/matrix-oldest
NEWEST := .cache/matrix-newest
SANDBOX := $(BIN)/ansible-playbook hubspoke.k8s.sandbox --inventory localhost, --extra-vars sandbox_dir=.sandbox

export ANSIBLE_COLLECTIONS_PATH := $(CURDIR)/$(COLLECTIONS)
# ansible-lint and molecule start Ansible by name.
export PATH := $(abspath $(BIN)):$(PATH)

QUICK_CHECKS := check-mypy check-ruff check-imports check-returns
# The slowest come first, so that both cores stay busy.
CHECKS := check-ansible check-galaxy check-docs check-sanity check-changelog $(QUICK_CHECKS)
SIDE_BY_SIDE := --jobs 2 --output-sync --keep-going --no-print-directory PARALLEL=1

.PHONY: demo clean pictures quick test beside-pytest lint $(CHECKS) unit pytest molecule test-matrix matrix-oldest matrix-newest
.PHONY: docs changelog installed returns build bench health-figures helm-parity link
ifndef PARALLEL
.NOTPARALLEL:
endif

demo: $(VENV)/.runtime link
	@echo 'Starting a hub and three clusters on loopback, with simulated pods. The first start downloads Kubernetes.'
	@mkdir -p $(DEMO)
	@$(SANDBOX) --extra-vars sandbox_spokes=3 </dev/null >$(DEMO)/sandbox.log 2>&1 || { cat $(DEMO)/sandbox.log; exit 1; }
	@$(BIN)/python -m tools.demo .sandbox $(DEMO)
	@printf '%s\n' \
	  'The sandbox keeps running. To try more, set up this shell:' \
	  '' \
	  '  export PATH="$$PWD/$(BIN):$$PWD/.sandbox/bin:$$PATH" KUBECONFIG="$$PWD/.sandbox/fleet.kubeconfig"' \
	  '  export ANSIBLE_COLLECTIONS_PATH="$$PWD/$(COLLECTIONS)" ANSIBLE_INVENTORY="$$PWD/.sandbox/inventory.yml"' \
	  '' \
	  '  kubectl --context cluster1 -n reader get all                          # what the canary runs' \
	  '  kubectl --context cluster1 -n reader delete service proxy             # break something...' \
	  '  ansible-playbook hubspoke.k8s.reconcile                               # ...and have it repaired' \
	  '  ansible-playbook examples/fleet/rollout.yml -e reader_version=2.2.14  # roll out a good release' \
	  '  make clean                                                            # stop the sandbox'

pictures: demo
	$(BIN)/python -m tools.pictures $(DEMO) docs/images

clean: $(if $(wildcard .sandbox),$(VENV)/.runtime link)
	$(if $(wildcard .sandbox),$(SANDBOX) --extra-vars sandbox_state=absent,@echo 'No sandbox to stop.')

quick: $(VENV)/.dev link
	@$(MAKE) $(SIDE_BY_SIDE) unit $(QUICK_CHECKS)

# The tests often wait for a server, so the other checks run beside them, on the processor time that they leave.
test: $(VENV)/.dev link
	@$(MAKE) --jobs 2 --keep-going --no-print-directory PARALLEL=1 pytest beside-pytest

beside-pytest:
	@nice -n 19 $(MAKE) --output-sync molecule $(CHECKS)

lint: $(VENV)/.dev link
	@$(MAKE) $(SIDE_BY_SIDE) $(CHECKS)

check-ruff: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

check-mypy: $(VENV)/.dev link
	cd $(COLLECTIONS) && mypy --config-file ../../pyproject.toml -p $(PACKAGE).plugins -p $(PACKAGE).benchmarks \
	  -p $(PACKAGE).extensions.eda -p $(PACKAGE).tools

check-imports: $(VENV)/.dev
	PYTHONPATH=. $(BIN)/lint-imports --no-cache --no-logo

check-returns: $(VENV)/.dev
	$(BIN)/python -m tools.returns --check

check-ansible: $(VENV)/.dev link
	$(BIN)/ansible-lint

check-sanity: $(VENV)/.dev link
	$(BIN)/python -m tools.sanity

check-galaxy: $(VENV)/.dev $(IMPORTER)/.ready
	rm -rf $(IMPORTER)/work
	$(BIN)/python -m tools.build https://example.com/hubspoke/k8s $(IMPORTER)/work
	cd $(IMPORTER)/work && GALAXY_IMPORTER_RUN_ANSIBLE_LINT=false GALAXY_IMPORTER_LOG_LEVEL_MAIN=WARNING \
	  ../bin/python -m galaxy_importer.main *.tar.gz

# The plugins' pages take most of the time of `make docs`, so here they are only linted.
check-docs: $(VENV)/.dev installed
	$(BIN)/python -m tools.docs --no-plugins .cache/check-docs
	ANSIBLE_COLLECTIONS_PATH=$(INSTALLED) $(BIN)/antsibull-docs lint-collection-docs --plugin-docs --no-skip-rstcheck \
	  --validate-collection-refs dependent --disallow-unknown-collection-refs $(INSTALLED)/ansible_collections/hubspoke/k8s

check-changelog: $(VENV)/.dev link
	$(BIN)/antsibull-changelog lint
	$(BIN)/antsibull-changelog lint-changelog-yaml --strict changelogs/changelog.yaml
	$(BIN)/antsibull-changelog generate --output .cache/CHANGELOG.md
	@diff CHANGELOG.md .cache/CHANGELOG.md || { echo 'CHANGELOG.md is generated: run make changelog.'; exit 1; }

unit: $(VENV)/.dev link
	$(BIN)/$(PYTEST) --quiet tests/unit

pytest: $(VENV)/.dev link
	$(BIN)/$(PYTEST) $(TESTS)

molecule: $(VENV)/.dev link
	$(BIN)/molecule test

test-matrix: matrix-oldest matrix-newest

# An option in TESTS narrows the tests; a path replaces them.
MATRIX_TESTS = $(if $(filter tests/%,$(TESTS)),,tests/engine tests/e2e) $(TESTS)

matrix-oldest: $(OLDEST)/.ready link
	env -u KUBEBUILDER_ASSETS -u HUBSPOKE_TEST_SANDBOX HUBSPOKE_TEST_VERSION=1.30 $(OLDEST)/bin/$(PYTEST) $(MATRIX_TESTS)

matrix-newest: $(NEWEST)/.ready link
	env -u HUBSPOKE_TEST_SANDBOX $(NEWEST)/bin/$(PYTEST) $(MATRIX_TESTS)

docs: $(VENV)/.docs installed
	ANSIBLE_COLLECTIONS_PATH=$(INSTALLED) $(BIN)/python -m tools.docs .cache/docs

changelog: $(VENV)/.dev
	$(BIN)/antsibull-changelog release --update-existing --reload-plugins

returns: $(VENV)/.runtime
	$(BIN)/python -m tools.returns

build: $(VENV)/.runtime
	$(BIN)/python -m tools.build "$$REPOSITORY" .

bench: $(VENV)/.runtime link
	PYTHONPATH=$(COLLECTIONS) $(BIN)/python -m benchmarks $(BENCH)

health-figures: $(VENV)/.runtime link
	PYTHONPATH=$(COLLECTIONS) $(BIN)/python -m $(PACKAGE).tools.health_figures "$$SCRIPTS"

helm-parity: $(VENV)/.runtime link
	PYTHONPATH=tests:$(COLLECTIONS) $(BIN)/python -m support.parity "$$CHARTS" $(PARITY)

# Ansible and Python find a collection only under ansible_collections/NAMESPACE/NAME.
link:
	@test -L $(LINK) || { mkdir -p $(dir $(LINK)) && ln -s ../../../.. $(LINK); }

installed: $(VENV)/.runtime
	ANSIBLE_COLLECTIONS_PATH=$(INSTALLED) $(BIN)/ansible-galaxy collection install --force --offline .

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Needs Python 3.11 or newer: make PYTHON=...")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.runtime: requirements.txt requirements-demo.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --requirement requirements-demo.txt
	@touch $@

$(VENV)/.dev: requirements.txt requirements-demo.txt requirements-dev.txt requirements-docs.txt | $(VENV)/.runtime
	$(BIN)/pip install --quiet --requirement requirements-dev.txt
	@touch $@ $(VENV)/.docs

$(VENV)/.docs: requirements-docs.txt | $(VENV)/.runtime
	$(BIN)/pip install --quiet --requirement requirements-docs.txt
	@touch $@

$(IMPORTER)/.ready: requirements-galaxy.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --no-compile --requirement requirements-galaxy.txt
	@touch $@

$(OLDEST)/.ready: requirements.txt requirements-demo.txt requirements-dev.txt requirements-docs.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --requirement requirements-dev.txt 'ansible-core==2.18.*' 'urllib3==2.2.*'
	@touch $@

$(NEWEST)/.ready: requirements.txt requirements-demo.txt requirements-dev.txt requirements-docs.txt
	$(NEWEST_PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --upgrade --requirement requirements-dev.txt ansible-core
	@touch $@
