# The container image. The Makefile includes this file after dist.mk.
.PHONY: image

IMAGE := $(DIST)/prof-image.tar

image: $(IMAGE)

# The name is the long form of prof:VERSION. containerd imports a name as it stands, and looks for
# the long form when a pod asks for the short one.
$(IMAGE): scripts/write_image.py make/image.mk VERSION $(BINARIES)
	$(PYTHON) $< $@ docker.io/library/prof:$(file <VERSION) $(BINARIES)
