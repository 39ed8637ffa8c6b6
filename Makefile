# Each target installs what it needs. docs/development.md describes them.

# release, asan or tsan.
PRESET ?= release
JOBS ?= $(shell nproc)
# Cluster tests wait for much of their time.
TEST_JOBS ?= 3
# For ctest, the benchmarks or the linter, such as ARGS="-R replicate".
ARGS ?=
# How long each soak workload or fuzz target runs.
DURATION ?= 30
PREFIX ?= /usr/local

BUILD := build/$(PRESET)
MAKEFLAGS += --no-print-directory

.PHONY: build install package test run e2e bench conformance soak fuzz lint clean configure everything test-programs

build: configure
	@cmake --build $(BUILD) --parallel $(JOBS) --target keelson

# The binary, the library and its CMake package.
install: configure
	@cmake --build $(BUILD) --parallel $(JOBS) --target keelson keelson_archives
	@cmake --install $(BUILD) --prefix $(PREFIX)

# What a release publishes, in dist/.
package: configure
	@scripts/setup.sh package
	@cmake --build $(BUILD) --parallel $(JOBS) --target keelson keelson_archives keelson_launcher
	@rm -rf dist
	@deploy/debian/package.sh $(BUILD) dist
	@python3 -m deploy.portable $(BUILD) dist
	@PATH="$$PATH:$${XDG_CACHE_HOME:-$$HOME/.cache}/keelson/bin" helm package deploy/chart --destination dist
	@cd dist && sha256sum keelson* >SHA256SUMS && ls

# The control plane is installed while the compiler runs.
test: configure
	@$(MAKE) -j2 everything test-programs
	@scripts/timed.sh tests ctest --preset $(PRESET) --parallel $(TEST_JOBS) --no-tests=error $(ARGS)
	@sed -n 's/^\[  SKIPPED \] \([^ ]*\)$$/Skipped: \1/p' $(BUILD)/Testing/Temporary/LastTest.log

run: build
	@scripts/setup.sh cluster
	@python3 -m tour --keelson $(BUILD)/keelson

# A cluster with a real node. ARGS=upgrade builds the last release too.
e2e: configure
	@scripts/setup.sh node
	@cmake --build $(BUILD) --parallel $(JOBS) --target keelson keelson_launcher
	@python3 -m e2e --build $(BUILD) $(ARGS)

bench: build
	@scripts/setup.sh test bench
	@cmake --build $(BUILD) --parallel $(JOBS) --target signed_registry
	@python3 -m bench --keelson $(BUILD)/keelson $(ARGS)

# Kyverno's cluster tests. TESTS, CHAINSAW and KYVERNO_SOURCE are paths.
conformance: build
	@scripts/setup.sh test
	@python3 -m conformance --keelson $(BUILD)/keelson --chainsaw "$(CHAINSAW)" \
		--kyverno-source "$(KYVERNO_SOURCE)" "$(TESTS)"

soak: build
	@scripts/setup.sh test
	@python3 -m soak --keelson $(BUILD)/keelson --seconds $(DURATION) $(ARGS)

fuzz:
	@$(MAKE) configure PRESET=fuzz
	@cmake --build build/fuzz --parallel $(JOBS) --target fuzzer
	@scripts/fuzz.sh build/fuzz/fuzzer $(DURATION) $(ARGS)

lint:
	@scripts/setup.sh build lint
	@scripts/lint.py $(ARGS)
	@cd scripts && python3 -m unittest --quiet checks.test_checks

clean:
	rm -rf build dist

configure:
	@scripts/setup.sh build $(if $(filter release,$(PRESET)),,sanitizers)
	@test -f $(BUILD)/build.ninja || cmake --preset $(PRESET) -DKEELSON_UNITY=ON

everything: configure
	@MAKEFLAGS= scripts/timed.sh build cmake --build $(BUILD) --parallel $(JOBS)

test-programs:
	@scripts/timed.sh "control plane set-up" scripts/setup.sh test
