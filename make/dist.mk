# make install     puts prof, its man page, manual and completions below DESTDIR and PREFIX
# make uninstall   removes them
# make dist        fills build/dist with binaries and .debs for x86-64 and arm64, and checksums
# make test-fresh  installs, builds and runs in a new minimal Debian, which it leaves in FRESH_ROOT
.PHONY: install uninstall dist test-fresh

PREFIX ?= /usr/local
# zsh looks in site-functions below /usr/local, but Debian's does not below /usr.
ZSH_DIRECTORY ?= $(if $(filter /usr,$(PREFIX)),vendor-completions,site-functions)
FRESH_ROOT ?= /var/tmp/fresh-root
# Change it with VERSION. It dates the man page and the packages' files, in place of the clock.
RELEASE_DATE := 2026-12-25

DIST := $(BUILD)/dist
BINARIES := $(DIST)/prof-linux-amd64 $(DIST)/prof-linux-arm64
DEBS := $(DIST)/prof_$(VERSION)_amd64.deb $(DIST)/prof_$(VERSION)_arm64.deb
SHARE := $(BUILD)/share
GENERATED := $(SHARE)/prof.1 $(SHARE)/prof.bash $(SHARE)/prof.zsh
MANUAL := $(wildcard docs/*)
DESCRIBE_OBJECTS := $(patsubst %.c,$(BUILD)/musl/%.o,$(wildcard make/describe/*.c))
DESCRIBE_STAMPS := $(patsubst %,$(BUILD)/lint/%.ok,$(wildcard make/describe/*.[ch]))

$(BUILD)/musl/prof.o $(ARM64)/prof.o $(DESCRIBE_OBJECTS): VERSION
lint-checks: $(DESCRIBE_STAMPS)

$(BUILD)/describe: $(DESCRIBE_OBJECTS) $(filter-out $(BUILD)/musl/prof.o,$(OBJECTS))
	$(MUSL_CC) -static -no-pie -Wl,--gc-sections -o $@ $^ /usr/lib/$(MULTIARCH)/libz.a

$(SHARE)/prof.1: ARGUMENTS = man $(RELEASE_DATE)
$(SHARE)/prof.bash: ARGUMENTS = bash
$(SHARE)/prof.zsh: ARGUMENTS = zsh
$(GENERATED): $(SHARE)/prof.%: make/describe/ending.% $(BUILD)/describe make/dist.mk
	@mkdir -p $(@D)
	$(BUILD)/describe $(ARGUMENTS) >$@
	cat $< >>$@

# $(call install_shared,PREFIX,ZSH_DIRECTORY) installs all but the program.
define install_shared
	install -Dm644 $(SHARE)/prof.1 "$1/share/man/man1/prof.1"
	install -Dm644 $(SHARE)/prof.bash "$1/share/bash-completion/completions/prof"
	install -Dm644 $(SHARE)/prof.zsh "$1/share/zsh/$2/_prof"
	install -Dm644 -t "$1/share/doc/prof" README.md
	install -Dm644 -t "$1/share/doc/prof/docs" $(MANUAL)
endef

install: prof $(GENERATED)
	install -Dm755 prof "$(DESTDIR)$(PREFIX)/bin/prof"
	$(call install_shared,$(DESTDIR)$(PREFIX),$(ZSH_DIRECTORY))

uninstall:
	rm -f "$(DESTDIR)$(PREFIX)/bin/prof" "$(DESTDIR)$(PREFIX)/share/man/man1/prof.1" \
		"$(DESTDIR)$(PREFIX)/share/bash-completion/completions/prof" \
		"$(DESTDIR)$(PREFIX)/share/zsh/$(ZSH_DIRECTORY)/_prof"
	rm -rf "$(DESTDIR)$(PREFIX)/share/doc/prof"

dist: $(DIST)/SHA256SUMS

$(DIST)/SHA256SUMS: $(BINARIES) $(DEBS)
	cd $(@D) && sha256sum $(^F) >$(@F)

$(DIST)/prof-linux-amd64: prof
$(DIST)/prof-linux-arm64: $(ARM64)/prof
$(BINARIES):
	$(if $(filter x86_64-%,$(MULTIARCH)),,$(error $@ is built on x86-64; here, use make install))
	install -Dm755 $< $@

# Modes, times and the size are set so that neither umask, clock nor file system shows.
$(DEBS): TREE = $(BUILD)/deb/$*
$(DEBS): $(DIST)/prof_$(VERSION)_%.deb: $(DIST)/prof-linux-% $(GENERATED) README.md $(MANUAL) \
		make/control
	rm -rf $(TREE)
	install -Dm755 $< $(TREE)/usr/bin/prof
	$(call install_shared,$(TREE)/usr,vendor-completions)
	gzip -9n $(TREE)/usr/share/man/man1/prof.1
	mkdir $(TREE)/DEBIAN
	bytes=$$(find $(TREE)/usr -type f -exec cat {} + | wc -c); \
		sed "s/@VERSION@/$(VERSION)/; s/@ARCH@/$*/; s/@SIZE@/$$((bytes / 1024 + 1))/" \
		make/control >$(TREE)/DEBIAN/control
	cd $(TREE) && find usr -type f | LC_ALL=C sort | xargs md5sum >DEBIAN/md5sums
	chmod -R u=rwX,go=rX,a-s $(TREE)
	find $(TREE) -exec touch -d '$(RELEASE_DATE) UTC' {} +
	SOURCE_DATE_EPOCH=$$(date -ud $(RELEASE_DATE) +%s) \
		dpkg-deb --root-owner-group -Zxz --build $(TREE) $@ >/dev/null

test-fresh:
	@scripts/packages.sh install build arm64 fresh
	@$(MAKE) -s $(IN_PARALLEL) dist
	$(AS_ROOT) test/fresh/run.sh $(FRESH_ROOT)

-include $(DESCRIBE_OBJECTS:.o=.d) $(DESCRIBE_STAMPS:.ok=.d)
