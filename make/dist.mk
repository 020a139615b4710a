# What is shipped. The Makefile includes this file.
.PHONY: dist

DIST := $(BUILD)/dist
BINARIES := $(DIST)/prof-linux-amd64 $(DIST)/prof-linux-arm64

dist: $(BINARIES)

$(DIST)/prof-linux-amd64: prof
$(DIST)/prof-linux-arm64: $(ARM64)/prof
$(BINARIES):
	@mkdir -p $(@D)
	llvm-strip -o $@ $<
