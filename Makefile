# The front door; Meson does the building.
BUILD ?= build
PREFIX ?= /usr/local
# The distribution's interpreter, which has its pytest; the first on PATH may not.
PYTHON ?= /usr/bin/python3
PYTEST = HUTCH_BUILD_DIR=$(BUILD) $(PYTHON) -m pytest -q
# The tests spend most of their time waiting, so there are more workers than cores.
WORKERS ?= $(shell n=$$(nproc); echo $$((n < 6 ? 3 * n : 16)))
# Every finding is fatal, because hutch-init has nowhere to write a report.
SANITIZE = -Db_sanitize=address,undefined -Dc_args=-fno-sanitize-recover=all -Db_lundef=false \
    -Doptimization=g
# Unoptimized, since building takes longer than the short run.
FUZZ_OPTIONS = -Db_sanitize=address,undefined -Db_lundef=false -Dbuildtype=plain -Dtests=true \
    -Dc_args='-fsanitize=fuzzer-no-link -fno-sanitize-recover=all -gline-tables-only'
THREAD_TESTS = $(addprefix tests/e2e/test_,c_api.py gateway.py serve_mcp.py serve_workspaces.py) \
    -k 'not bad_answer and not hundred'

.PHONY: all demo test test-backends test-ecosystem sanitize bench lint install clean unit-setup
.PHONY: with-prefix uninstall deb aarch64 darwin test-packaging wheel test-wheels
.PHONY: test-vm fuzz test-faults test-threads
.PHONY: soak
.NOTPARALLEL:

all: $(BUILD)/build.ninja
	@ninja -C $(BUILD)

demo: packages-build all
	@scripts/demo $(BUILD)/hutch

test: packages-build packages-test unit-setup all
	meson test -C $(BUILD) --print-errorlogs
	$(PYTEST) -n $(WORKERS) --defer $(TESTS)

# The whole of tests/backends.json, of which `make test` runs a part, and tests/deferred.txt.
test-backends: packages-build packages-test all
	$(PYTEST) -n $(WORKERS) --backends full $(TESTS)

# On Debian's own kernel, in emulated guests; also all that changes a sysctl or a cgroup.
test-vm: packages-build packages-test packages-vm all
	HUTCH_BUILD_DIR=$(BUILD) $(PYTHON) tests/vm/run.py $(TESTS)

test-ecosystem: packages-build packages-test all
	$(PYTEST) -n 3 --dist loadfile $(or $(TESTS),tests/ecosystem)

soak: packages-build packages-test all
	HUTCH_SOAK_JOBS=$(or $(JOBS),50000) HUTCH_SOAK_SEED=$(or $(SEED),1) \
	    $(PYTEST) -s tests/e2e/test_jobs_soak.py
	HUTCH_SOAK_MIXED_JOBS=1000 $(PYTEST) tests/e2e/test_jobs_rewards.py -k mixed

# The same tests on a build with AddressSanitizer and UndefinedBehaviorSanitizer.
sanitize:
	scripts/sanitized $(MAKE) test BUILD=build-asan MESON_OPTIONS='$(SANITIZE)' \
	    TESTS="--one-user --backends none $$TESTS"

# A seeded run of every fuzz target. FUZZ='--seconds 600 [TARGET...]' makes it a long one.
fuzz: packages-build packages-fuzz $(BUILD)-fuzz/build.ninja
	@ninja -C $(BUILD)-fuzz tests/fuzz/fuzz
	$(PYTHON) tests/fuzz/run.py $(BUILD)-fuzz/tests/fuzz/fuzz $(FUZZ)

$(BUILD)-fuzz/build.ninja:
	CC=clang meson setup $(@D) $(FUZZ_OPTIONS)

# Each system call of a launch fails in turn. `make test` tries a few of them.
test-faults: packages-build packages-test all
	HUTCH_TEST_FAULTS=all $(PYTEST) -n $$((4 * $$(nproc))) -rP tests/e2e/test_faults.py $(TESTS)

# ThreadSanitizer starts a thread, and a process with two cannot enter a user namespace. So the
# init is the plain one, and so are the programs that confine themselves.
test-threads: packages-build packages-test all $(BUILD)-tsan/build.ninja
	@ninja -C $(BUILD)-tsan hutch hutch-serve $$(cd $(BUILD) && echo libhutch.so.*.*[0-9])
	@find $(BUILD) -maxdepth 1 -type f -name 'hutch-*' ! -name hutch-serve -exec cp -f {} $(BUILD)-tsan/ ';'
	SANITIZERS=thread HUTCH_BUILD_DIR=$(BUILD)-tsan scripts/sanitized $(PYTHON) -m pytest -q \
	    -n $(WORKERS) --one-user --backends none $(or $(TESTS),$(THREAD_TESTS))

$(BUILD)-tsan/build.ninja:
	meson setup $(@D) -Db_sanitize=thread -Db_lundef=false -Dbuildtype=plain -Dc_args=-g1

bench: packages-build packages-bench all
	@$(PYTHON) bench/run.py --build $(BUILD) $(AREAS)

lint: packages-build packages-test packages-lint unit-setup all
	scripts/lint $(BUILD)

# Under sudo the build stays its owner's, since files of root's in it would stop their next make.
AS_OWNER = $(if $(shell [ "$$(id -u)" = 0 ] && [ -n "$$SUDO_USER" ] && \
    find $(or $(wildcard $(BUILD)),.) -maxdepth 0 -user "$$SUDO_USER"),sudo -u "$$SUDO_USER")

with-prefix: $(BUILD)/build.ninja
	@grep -qxF 'prefix=$(PREFIX)' $(BUILD)/meson-private/hutch.pc || \
	    meson configure $(BUILD) --prefix '$(PREFIX)'

install:
	@$(AS_OWNER) $(MAKE) --no-print-directory with-prefix all BUILD='$(BUILD)' PREFIX='$(PREFIX)'
	@rm -f $(BUILD)/meson-logs/install-log.txt
	DESTDIR='$(DESTDIR)' meson install -C $(BUILD) --no-rebuild
	@if [ -z '$(DESTDIR)' ] && [ "$$(id -u)" = 0 ] && [ "$$(uname)" = Linux ]; then ldconfig; fi

# Meson removes what its last install wrote, and that may have been a test's.
uninstall:
	@$(MAKE) install >/dev/null
	cd $(BUILD) && meson --internal uninstall

deb: packages-build packages-deb
	packaging/make-deb $(BUILD)

WHEELS ?= x86_64 aarch64
wheel: packages-build packages-cross packages-wheel
	packaging/wheel/make-wheel $(BUILD) $(WHEELS)

aarch64: packages-build packages-cross $(BUILD)-aarch64/build.ninja
	@ninja -C $(BUILD)-aarch64

$(BUILD)-aarch64/build.ninja:
	packaging/cross/make-sysroot $(@D)/sysroot
	meson setup $(@D) --cross-file $(@D)/sysroot/sysroot.ini \
	    --cross-file packaging/cross/aarch64.ini $(MESON_OPTIONS)

# Compiles and links everything for macOS, on Linux. Nothing of it can be run.
darwin: packages-build packages-test
	packaging/darwin/cross-check $(BUILD)-darwin $(ARCHITECTURES)

# The cross-build and the wheel are only tried, so they are not worth optimizing.
test-packaging: packages-test packages-packaging all deb
	$(MAKE) aarch64 BUILD=$(BUILD)-quick MESON_OPTIONS=-Dbuildtype=plain
	$(MAKE) wheel BUILD=$(BUILD)-quick WHEELS=x86_64 OPTIMIZATION=0
	$(PYTEST) $(or $(TESTS),tests/packaging)

# The wheels as they would be published.
test-wheels: packages-test packages-packaging all wheel
	HUTCH_TEST_WHEEL_DIR=$(BUILD) HUTCH_TEST_WHEELS='$(WHEELS)' $(PYTEST) tests/packaging/test_wheel.py

clean:
	rm -rf build build-asan build-fuzz build-tsan build-aarch64 build-quick build-quick-aarch64 build-darwin

packages-%:
	@scripts/install-packages $*

# Without dpkg-dev, Meson would choose lib64, where Debian looks for nothing.
$(BUILD)/build.ninja:
	meson setup $(BUILD) --prefix '$(PREFIX)' $(if $(wildcard /etc/debian_version),--libdir lib) \
	    -Dtests=false $(MESON_OPTIONS)

# Meson lists the unit tests when it configures, so it must do that again when one is added.
unit-setup: $(BUILD)/unit-tests.stamp
$(BUILD)/unit-tests.stamp: tests/unit | $(BUILD)/build.ninja
	meson setup --reconfigure $(BUILD) -Dtests=true
	@touch $@
