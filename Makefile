# `make` builds ./prof, static against musl and zlib. It installs nothing.

BUILD ?= build
MUSL_CC ?= musl-gcc
HOST_CC ?= cc

SOURCES := $(wildcard *.c cmd/*.c lib/*/*.c)
WARNINGS := -Wall -Wextra -Werror -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla
LANGUAGE := -std=gnu11 -D_GNU_SOURCE -I. -Ilib
OPTIMIZE := -O2 -g -ffunction-sections -fdata-sections -fno-pie
MULTIARCH := $(shell $(HOST_CC) -print-multiarch 2>/dev/null)
OBJECTS := $(SOURCES:%.c=$(BUILD)/musl/%.o)

prof: $(OBJECTS)
	$(MUSL_CC) -static -no-pie -Wl,--gc-sections,--build-id -o $@ $^ /usr/lib/$(MULTIARCH)/libz.a

$(BUILD)/musl/%.o: %.c | $(BUILD)/include
	@mkdir -p $(@D)
	$(MUSL_CC) $(LANGUAGE) -isystem $(BUILD)/include $(WARNINGS) $(OPTIMIZE) -MMD -MP -c -o $@ $<

# musl-gcc sees neither zlib's headers nor the kernel's, and must not see glibc's.
$(BUILD)/include:
	@mkdir -p $@
	ln -sf /usr/include/zlib.h /usr/include/zconf.h /usr/include/linux /usr/include/asm-generic \
		/usr/include/$(MULTIARCH)/asm $@

# Tests link everything but main(), built by the host's compiler under ASan and UBSan.
SANITIZE := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all
CHECKED_OBJECTS := $(patsubst %.c,$(BUILD)/checked/%.o,$(filter-out prof.c,$(SOURCES)))
UNIT_OBJECTS := $(patsubst %.c,$(BUILD)/checked/%.o,$(wildcard test/unit/*.c))
TOOL_OBJECTS := $(patsubst %.c,$(BUILD)/checked/%.o,$(wildcard test/tools/*.c))
TOOLS := $(patsubst test/tools/%.c,$(BUILD)/tools/%,$(wildcard test/tools/*.c))

$(BUILD)/checked/%.o: %.c
	@mkdir -p $(@D)
	$(HOST_CC) $(LANGUAGE) $(WARNINGS) $(SANITIZE) -MMD -MP -c -o $@ $<

$(BUILD)/checked/libprof.a: $(CHECKED_OBJECTS)
	rm -f $@
	$(AR) qcs $@ $^

$(BUILD)/unit: $(UNIT_OBJECTS) $(BUILD)/checked/libprof.a
	$(HOST_CC) $(SANITIZE) -o $@ $^ -lz -lm

# Small programs that expose one part of the library, for comparison with other people's tools.
$(TOOLS): $(BUILD)/tools/%: $(BUILD)/checked/test/tools/%.o $(BUILD)/checked/libprof.a
	@mkdir -p $(@D)
	$(HOST_CC) $(SANITIZE) -o $@ $^ -lz -lm

-include $(patsubst %.o,%.d,$(OBJECTS) $(CHECKED_OBJECTS) $(UNIT_OBJECTS) $(TOOL_OBJECTS))
