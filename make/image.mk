# The container image. The Makefile includes this file after dist.mk.
.PHONY: image

IMAGE := $(DIST)/prof-image.tar

image: $(IMAGE)

$(IMAGE): scripts/write_image.py VERSION $(BINARIES)
	$(PYTHON) $< $@ prof:$(file <VERSION) $(BINARIES)
