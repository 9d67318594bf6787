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

.PHONY: all demo test test-backends test-ecosystem sanitize bench lint install clean unit-setup
.PHONY: uninstall deb aarch64 test-packaging
.NOTPARALLEL:

all: $(BUILD)/build.ninja
	@ninja -C $(BUILD)

demo: packages-build all
	@scripts/demo $(BUILD)/hutch

test: packages-build packages-test unit-setup all
	meson test -C $(BUILD) --print-errorlogs
	$(PYTEST) -n $(WORKERS) $(TESTS)

# The whole of tests/backends.json, of which `make test` runs a part.
test-backends: packages-build packages-test all
	$(PYTEST) -n $(WORKERS) --backends full $(TESTS)

test-ecosystem: packages-build packages-test all
	$(PYTEST) -n 3 --dist loadfile $(or $(TESTS),tests/ecosystem)

# The same tests on a build with AddressSanitizer and UndefinedBehaviorSanitizer.
sanitize:
	scripts/sanitized $(MAKE) test BUILD=build-asan MESON_OPTIONS='$(SANITIZE)' \
	    TESTS="--one-user --backends none $$TESTS"

bench: packages-build packages-bench all
	@$(PYTHON) bench/run.py --build $(BUILD) $(AREAS)

lint: packages-build packages-test packages-lint unit-setup all
	scripts/lint $(BUILD)

install: all
	@grep -qxF 'prefix=$(PREFIX)' $(BUILD)/meson-private/hutch.pc || \
	    meson configure $(BUILD) --prefix '$(PREFIX)'
	DESTDIR='$(DESTDIR)' meson install -C $(BUILD) --no-rebuild
	@if [ -z '$(DESTDIR)' ] && [ "$$(id -u)" = 0 ]; then ldconfig; fi

uninstall:
	ninja -C $(BUILD) uninstall

deb: packages-build packages-deb
	packaging/make-deb $(BUILD)

aarch64: packages-build packages-cross $(BUILD)-aarch64/build.ninja
	@ninja -C $(BUILD)-aarch64

$(BUILD)-aarch64/build.ninja:
	packaging/cross/make-sysroot $(@D)/sysroot
	meson setup $(@D) --cross-file $(@D)/sysroot/sysroot.ini \
	    --cross-file packaging/cross/aarch64.ini $(MESON_OPTIONS)

# The cross-build is only smoke-run, so it is not worth optimizing.
test-packaging: packages-test packages-packaging all deb
	$(MAKE) aarch64 BUILD=$(BUILD)-quick MESON_OPTIONS=-Dbuildtype=plain
	$(PYTEST) $(or $(TESTS),tests/packaging)

clean:
	rm -rf build build-asan build-aarch64 build-quick-aarch64

packages-%:
	@scripts/install-packages $*

$(BUILD)/build.ninja:
	meson setup $(BUILD) --prefix '$(PREFIX)' -Dtests=false $(MESON_OPTIONS)

# Meson lists the unit tests when it configures, so it must do that again when one is added.
unit-setup: $(BUILD)/unit-tests.stamp
$(BUILD)/unit-tests.stamp: tests/unit | $(BUILD)/build.ninja
	meson setup --reconfigure $(BUILD) -Dtests=true
	@touch $@
