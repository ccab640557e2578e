PREFIX ?= /usr/local
export PREFIX DESTDIR

# ARTEFACTS names a product that is already built. So does `sudo make install` after `make`: sudo drops
# SLURM_INCLUDE_DIR, and a second build would quietly be for another Slurm release.
PRODUCT := $(if $(or $(ARTEFACTS),$(and $(SUDO_USER),$(wildcard target/release/libspank_diagnose.so))),,build)
HAS_APT := command -v apt-get >/dev/null

.PHONY: install uninstall deb rpm soak fuzz

install: $(PRODUCT)
	-@if ! command -v lowdown >/dev/null && $(HAS_APT) && [ -z "$(SUDO)" ]; then $(INSTALL_PACKAGES) lowdown; fi
	packaging/install

uninstall:
	packaging/uninstall

deb: $(PRODUCT)
	@command -v lowdown >/dev/null || $(INSTALL_PACKAGES) lowdown
	packaging/deb/build target

rpm: $(PRODUCT)
	@if $(HAS_APT); then $(INSTALL_PACKAGES) lowdown rpm; fi
	packaging/rpm/build target

soak: demo-packages $(PRODUCT)
	$(SUDO) env "ARTEFACTS=$(ARTEFACTS)" "JOBS=$(JOBS)" tests/soak/run

# `make fuzz ONLY=hostlist FUZZ_SECONDS=600` gives one parser more time.
fuzz:
	fuzz/run $(ONLY)
