# make        builds ./prof, static and stripped, and build/prof.debug; it installs nothing
# make run    installs what is missing, builds, records the machine for 5 s and prints the report
# make check  runs the unit and replay tests; it needs no root or network, and installs nothing
# make test   installs what is missing, then runs lint and every test
# make test-all  the same, then every version of each language, and the five below
# make test-slow  runs the tests that take too long for `make test`
# make test-guest  runs all the tests that boot a kernel, of which `make test` runs two boots
# make test-engines  runs prof in and beside Docker, Podman, LXC, systemd-nspawn and gVisor
# make test-cluster  runs the manifests and the unit in guests with a kubelet and with systemd
# make test-firefox  opens the flame graph's page in Firefox
# make test-threads  records under ThreadSanitizer
# make ARCH=arm64  cross-builds build/arm64/prof; it downloads arm64's libraries and installs nothing
# make install, uninstall, dist and test-fresh  are in make/dist.mk
# make image  writes build/dist/prof-image.tar, an OCI archive for x86-64 and arm64
# make bench  measures prof beside perf and samply; see docs/performance.md
# make lint   checks format, includes and the linters' findings
# make clean  removes what was built

BUILD ?= build
MUSL_CC ?= musl-gcc
HOST_CC ?= cc
STRIP ?= strip
PYTHON ?= /usr/bin/python3

# Expanded only in recipes. A -j that the caller gave is left alone.
IN_PARALLEL = --no-print-directory --output-sync $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))
AS_ROOT = $(if $(filter 0,$(shell id -u)),,sudo)

.DELETE_ON_ERROR:
.PHONY: bench arm64-packages test-beside-lint test-together test-alone test-guest test-threads
.PHONY: test-all test-matrix test-slow test-engines test-cluster test-firefox lint-ruby lint-php
.PHONY: build-packages run check test lint lint-checks lint-includes lint-python lint-shell lint-js clean

SOURCES := $(wildcard *.c cmd/*.c lib/*/*.c lib/*/*/*.c)
WARNINGS := -Wall -Wextra -Werror -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla
FLAME_PAGE := $(BUILD)/flame.html.gz
VERSION := $(shell cat VERSION)
LANGUAGE := -std=gnu11 -D_GNU_SOURCE -I. -Ilib -DFLAME_PAGE='"$(FLAME_PAGE)"' \
	-DVERSION='"$(VERSION)"'
# The build-id covers the debug information, so that must not name the checkout's directory.
# The unwind tables are in .debug_frame, which strip removes.
OPTIMIZE := -O2 -fno-asynchronous-unwind-tables -g -ffunction-sections -fdata-sections -fno-pie \
	-ffile-prefix-map="$$PWD"=.
MULTIARCH := $(shell $(HOST_CC) -print-multiarch 2>/dev/null)
OBJECTS := $(SOURCES:%.c=$(BUILD)/musl/%.o)

# The binary must stay under 1 MiB. What runs for each sample, symbol or byte of a table is built for
# speed, and the rest for size.
FAST := $(patsubst %,lib/base/%.o,alloc arena buffer crc32 cursor intern map order sort vec) \
	lib/codec/lzma2.o lib/kernel/kallsyms.o lib/model/sample_log.o lib/process/maps.o \
	$(patsubst %,lib/dwarf/%.o,line_table value) \
	$(patsubst %,lib/pipeline/%.o,bind namer samples walk/walker) \
	$(patsubst %,lib/source/%.o,perf/perf_record perf/perf_source rings/ring) \
	$(patsubst %,lib/store/%.o,decoder encoder) \
	$(patsubst %,lib/symbol/%.o,symtab symtab_elf) \
	$(patsubst %,lib/unwind/%.o,cfi cfi_index cfi_interpret cfi_record frame_record walk) \
	$(patsubst %,lib/view/%.o,accounts callers query tally tree)
# gcc has -Oz from version 12 on.
SMALLEST := $(shell $(HOST_CC) -Oz -E - </dev/null >/dev/null 2>&1 && echo -Oz || echo -Os)
FOR_SIZE = $(if $(filter $(FAST),$*.o),,$(SMALLEST) -DBUILT_FOR_SIZE)
# Loops stay aligned. The padding before functions and other jumps' targets would take 20 KiB.
$(BUILD)/musl/%.o: OPTIMIZE += -falign-functions=1 -falign-jumps=1
# On x86-64, gcc would align each table to 32 bytes, which takes 2 KiB.
$(BUILD)/musl/%.o: OPTIMIZE += $(if $(filter x86_64-%,$(MULTIARCH)),-malign-data=abi)
# These passes of gcc make code larger even with -Oz, by 7 KiB in all.
$(BUILD)/musl/%.o: OPTIMIZE += $(if $(FOR_SIZE),-fno-inline-functions-called-once \
	-fno-caller-saves -fno-move-loop-invariants)

# Each segment is padded to a page. Static musl makes no use of relro, and with code and constants in
# one segment, as on arm64, and sections sorted by alignment, the file is 8 KiB smaller.
COMPACT_LINK := -Wl,--gc-sections,--build-id,--sort-section=alignment,-z,noseparate-code,-z,norelro
# For the arena, in lib/base/alloc.c.
WRAP_FREE := -Wl,--wrap=free,--undefined=free

prof: $(BUILD)/prof.debug
	$(STRIP) -o $@ $<

# The debug file is the whole program, so it can also be run under a debugger.
$(BUILD)/prof.debug: $(OBJECTS)
	$(MUSL_CC) -static -no-pie $(WRAP_FREE) $(COMPACT_LINK) -o $@ $^ /usr/lib/$(MULTIARCH)/libz.a
	@scripts/check-static.sh $@

$(BUILD)/musl/%.o: %.c | $(BUILD)/include
	@mkdir -p $(@D)
	$(MUSL_CC) $(LANGUAGE) -isystem $(BUILD)/include $(WARNINGS) $(OPTIMIZE) $(FOR_SIZE) -MMD -MP -c -o $@ $<

# prof with stand-ins for the functions that a seam lists.
$(BUILD)/seams/backlog: WRAPPED := output_write
$(BUILD)/seams/bts_kernel: WRAPPED := perf_syscall mmap ioctl openat
$(BUILD)/seams/failures: WRAPPED = \
	$(shell sed -nE 's/^[A-Z_]+\(([a-z_0-9]+)[,)].*/\1/p' test/seams/failures.c)
$(BUILD)/seams/barred_return: WRAPPED := syscall
$(BUILD)/seams/hybrid: WRAPPED := perf_syscall cpus_online event_spec_parse
$(BUILD)/seams/many_cpus: WRAPPED := perf_syscall cpus_online sampler_start poll \
	sampler_wanted_walkers
$(BUILD)/seams/many_cpus: $(BUILD)/musl/test/seams/walkers.o
$(BUILD)/seams/old_kernel: WRAPPED := perf_syscall
$(BUILD)/seams/table_loads: WRAPPED := images_load
$(BUILD)/seams/%: $(OBJECTS) $(BUILD)/musl/test/seams/%.o
	@mkdir -p $(@D)
	$(MUSL_CC) -static -no-pie -Wl,--gc-sections -o $@ $^ \
		$(WRAPPED:%=-Wl,--wrap=%) /usr/lib/$(MULTIARCH)/libz.a

# musl-gcc sees neither zlib's headers nor the kernel's, and must not see glibc's.
$(BUILD)/include: | build-packages
	@mkdir -p $@
	ln -sf /usr/include/zlib.h /usr/include/zconf.h /usr/include/linux /usr/include/asm-generic \
		/usr/include/$(MULTIARCH)/asm $@

build-packages:
	@scripts/packages.sh check build

ARM64 := $(BUILD)/arm64
ARM64_CC := ARM64_SYSROOT=$(ARM64)/sysroot scripts/arm64-cc.sh
# These two of clang's warnings fire on wrapped strings and on fields left at zero.
ARM64_WARNINGS := $(WARNINGS) -Wno-string-concatenation -Wno-missing-field-initializers
ARM64_OBJECTS := $(SOURCES:%.c=$(ARM64)/%.o)

ifeq ($(ARCH),arm64)
.DEFAULT_GOAL := $(ARM64)/prof
endif

# In the tiny model an address takes one instruction, but must lie within 1 MiB of it. Static musl
# makes no use of relro, which would put a further 64 KiB between the code and its data.
# clang's -O2 unrolls and inlines far more than gcc's, so FAST gets -Os here, which saves 15 KiB.
$(ARM64)/%.o: OPTIMIZE += -mcmodel=tiny -fomit-frame-pointer -Os
# lld cannot link a weak reference in the tiny model.
$(ARM64)/lib/base/alloc.o: OPTIMIZE += -mcmodel=small

$(ARM64)/prof: $(ARM64)/prof.debug
	llvm-strip -o $@ $<

$(ARM64)/prof.debug: $(ARM64_OBJECTS)
	$(ARM64_CC) $(WRAP_FREE) -Wl,--gc-sections,--build-id,--icf=safe,-O2,-z,norelro -o $@ $^ -lz
	@scripts/check-static.sh $@

$(ARM64)/%.o: %.c | $(ARM64)/sysroot
	@mkdir -p $(@D)
	$(ARM64_CC) $(LANGUAGE) $(ARM64_WARNINGS) $(OPTIMIZE) $(FOR_SIZE) -MMD -MP -c -o $@ $<

$(ARM64)/sysroot: | arm64-packages
	scripts/arm64-sysroot.sh $@

arm64-packages:
	@scripts/packages.sh check arm64

# The page's modules, each after those that it imports.
PAGE_SCRIPTS := $(patsubst %,web/%.js,dom data state sums tree pattern search details containers \
	graph hottest clock strip theme flame)

$(BUILD)/flame.js: $(PAGE_SCRIPTS)
	@mkdir -p $(@D)
	sed -e '/^import .*;$$/d' -e 's/^export //' $^ >$@

# The flame graph's page, in one piece, gzipped, and without its indentation and its lines of comment.
$(FLAME_PAGE): web/flame.html web/flame.css $(BUILD)/flame.js
	sed -e '/^@flame.css@$$/{r web/flame.css' -e 'd}' \
		-e '/^@flame.js@$$/{r $(BUILD)/flame.js' -e 'd}' $< \
		| sed -E -e '\%^ *(//|/\*\*$$|/\*\*.*\*/$$)|^ +\*( |/|$$)%d' -e 's/^ +//' -e '/^$$/d' \
		| gzip -9n >$@

$(addsuffix /lib/view/flame/flame_page.o,$(BUILD)/musl $(BUILD)/checked $(BUILD)/threads $(ARM64)): \
	$(FLAME_PAGE)

run:
	@scripts/packages.sh install build
	@$(MAKE) $(IN_PARALLEL) prof
	$(AS_ROOT) ./prof -a -d 5 -o out
	$(AS_ROOT) ./prof report out --screen

clean:
	rm -rf $(BUILD) prof

# Tests link everything but main(), built by the host's compiler under ASan and UBSan. Reports need
# only lines, which compile sooner, and without relocations each of the many processes starts sooner.
SANITIZE := -O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all
CHECKED_OBJECTS := $(patsubst %.c,$(BUILD)/checked/%.o,$(filter-out prof.c,$(SOURCES)))
UNIT_SOURCES := $(wildcard test/unit/*.c test/unit/*/*.c test/replay/*.c)
UNIT_OBJECTS := $(patsubst %.c,$(BUILD)/checked/%.o,$(UNIT_SOURCES))
TOOL_OBJECTS := $(patsubst %.c,$(BUILD)/checked/%.o,$(wildcard test/tools/*.c))
TOOLS := $(patsubst test/tools/%.c,$(BUILD)/tools/%,$(wildcard test/tools/*.c))

# The unit and replay tests share the helpers that are directly in test/unit.
$(BUILD)/checked/test/%.o $(BUILD)/lint/test/%.ok: LANGUAGE += -Itest/unit

$(BUILD)/checked/%.o: %.c
	@mkdir -p $(@D)
	$(HOST_CC) $(LANGUAGE) $(WARNINGS) $(SANITIZE) -MMD -MP -c -o $@ $<

$(BUILD)/checked/libprof.a: $(CHECKED_OBJECTS)
	rm -f $@
	$(AR) qcs $@ $^

$(BUILD)/unit: $(UNIT_OBJECTS) $(BUILD)/checked/libprof.a
	$(HOST_CC) $(SANITIZE) -no-pie -o $@ $^ -lz -lm

# Small programs that expose one part of the library, for comparison with other people's tools.
$(TOOLS): $(BUILD)/tools/%: $(BUILD)/checked/test/tools/%.o $(BUILD)/checked/libprof.a
	@mkdir -p $(@D)
	$(HOST_CC) $(SANITIZE) -no-pie -o $@ $^ -lz -lm

NODE_TOOLS := web/node_modules/.package-lock.json

$(NODE_TOOLS): web/package.json web/package-lock.json
	npm ci --prefix web --silent --ignore-scripts --no-audit --no-fund

check:
	@$(MAKE) -s $(IN_PARALLEL) $(BUILD)/unit
	@$(BUILD)/unit

test:
	@scripts/packages.sh install build test
	@scripts/conda-tool.sh go go go
	@scripts/conda-tool.sh kubernetes kube-apiserver kubernetes-server kubernetes-client etcd
	@$(MAKE) -s $(NODE_TOOLS)
	@scripts/conda-tool.sh perf perf linux-perf
	@scripts/conda-tool.sh python-3.14 python python=3.14
	@scripts/conda-tool.sh py-spy py-spy py-spy
	@scripts/conda-tool.sh rbspy rbspy rbspy
	@$(MAKE) -s $(IN_PARALLEL) prof $(BUILD)/unit $(TOOLS)
	@$(MAKE) -s --keep-going -j1 test-beside-lint test-alone

# Tests often wait, and lint takes only the time that they leave. Where the kernel shares CPUs out
# by session, that takes a session with a low priority. Lint has a directory of its own, since tests
# run make, which must not read a file of dependencies that is half written.
test-beside-lint:
	@rm -f $(BUILD)/lint-failed
	@setsid -w sh -c 'echo 19 >/proc/self/autogroup; exec nice -n 19 "$$@"' sh \
		$(MAKE) -s BUILD=$(BUILD)/beside lint >$(BUILD)/lint.log 2>&1 & lint=$$!; \
	$(MAKE) -s test-together; status=$$?; \
	wait $$lint || { cat $(BUILD)/lint.log; touch $(BUILD)/lint-failed; status=1; }; \
	exit $$status

IN_CI := not slow and not matrix and not engine and not cluster and not firefox

test-together:
	$(PYTHON) -m pytest test -n 2 --dist loadfile \
		-m 'not alone and $(IN_CI) and (guest_ci or not guest)' --junitxml=$(BUILD)/results.xml

test-alone:
	$(PYTHON) -m pytest test/e2e -m 'alone and $(IN_CI)' --junitxml=$(BUILD)/results-alone.xml

# The last of Python and of Ruby are newer than prof knows.
MATRIX := $(addprefix python-3.,8 9 10 11 12 13 14 15) $(addprefix ruby-,3.1 3.2 3.3 3.4 4.0) \
	$(addprefix php-,7.4 8.0 8.1 8.5)
JDKS := 8 11 21 23 25
# So is the last Node.
NODES := 18 22 24 26

test-matrix:
	@scripts/packages.sh install build test
	@for name in $(MATRIX); do scripts/conda-tool.sh $$name $${name%-*} $${name%-*}=$${name#*-}; done
	@for major in $(JDKS); do scripts/conda-tool.sh java-$$major java openjdk=$$major; done
	@for major in $(NODES); do scripts/conda-tool.sh node-$$major node nodejs=$$major; done
	$(PYTHON) -m pytest test/e2e/languages -m matrix

test-all:
	@$(MAKE) -j1 test test-matrix test-slow test-guest test-engines test-cluster test-firefox

test-slow:
	@scripts/packages.sh install build test
	$(PYTHON) -m pytest test/e2e -m 'slow and not matrix'

test-firefox:
	@scripts/packages.sh install build firefox
	$(PYTHON) -m pytest test/e2e/read/test_flame_firefox.py

test-engines:
	@scripts/packages.sh install build test engines
	$(PYTHON) -m pytest test/engines

test-cluster:
	@scripts/packages.sh install build test cluster
	@scripts/conda-tool.sh kubernetes kubelet kubernetes-server kubernetes-node kubernetes-client etcd
	$(PYTHON) -m pytest test/cluster

# `make bench PROF=FILE` measures another build. sudo would drop the variable.
BENCH = $(AS_ROOT) env PROF="$(PROF)"

bench:
	@scripts/packages.sh install build test
	@scripts/conda-tool.sh samply samply samply
	@scripts/conda-tool.sh py-spy py-spy py-spy
	$(BENCH) test/bench/peers.py
	$(BENCH) test/bench/interpreters.py
	$(BENCH) test/bench/vms.py
	$(BENCH) test/bench/growth.py
	$(BENCH) test/bench/off_cpu.py
	$(BENCH) test/bench/ptrace.py
	$(BENCH) test/bench/memory.py
	$(BENCH) test/bench/under_load.py
	$(BENCH) test/bench/disturbance.py
	$(BENCH) test/bench/day.py

test-guest:
	@scripts/packages.sh install build test
	$(PYTHON) -m pytest test/guest

# A stamp for each C file keeps lint to what has changed: `make build/lint/FILE.ok` checks one.
PRODUCT_FILES := $(SOURCES) $(wildcard *.h cmd/*.h lib/*/*.h lib/*/*/*.h)
STAMPS := $(patsubst %,$(BUILD)/lint/%.ok,$(PRODUCT_FILES) $(wildcard test/*/*.[ch] test/*/*/*.[ch]))
TYPED_PYTHON := $(wildcard scripts/*.py test/harness/*.py test/conftest.py) \
	$(filter-out %/test_fuzz.py,$(wildcard test/fuzz/*.py))

lint:
	@$(MAKE) -s --keep-going $(IN_PARALLEL) lint-checks

lint-checks: lint-js lint-includes lint-python lint-shell lint-ruby lint-php $(STAMPS)

lint-includes:
	$(PYTHON) scripts/check_includes.py $(PRODUCT_FILES)

lint-python:
	$(PYTHON) -m flake8 --config test/setup.cfg scripts test
	$(PYTHON) -m mypy --config-file test/setup.cfg --no-error-summary $(TYPED_PYTHON)

# Only the joined script shows whether two modules have a name in common.
lint-js: $(NODE_TOOLS) $(BUILD)/flame.js
	node --input-type=module --check <$(BUILD)/flame.js
	web/node_modules/.bin/eslint --config web/eslint.config.mjs web test
	web/node_modules/.bin/tsc --allowJs --checkJs --noEmit --strict --skipLibCheck --target es2022 \
		web/flame.js

lint-shell:
	shellcheck .ci/run deploy/kubectl-prof $(wildcard scripts/*.sh test/*/*.sh)

lint-ruby:
	rubocop --config test/rubocop.yml --cache false --format quiet test/workloads

lint-php:
	phpcs -n --standard=PSR12 --exclude=PSR1.Classes.ClassDeclaration --extensions=php test/workloads

# The extensions of the workloads need their interpreters' headers.
BRIDGES := $(BUILD)/lint/test/workloads/languages
$(BRIDGES)/python_bridge.c.ok: LANGUAGE += $(subst -I,-isystem,$(shell $(PYTHON)-config --includes))
$(BRIDGES)/ruby_bridge.c.ok: LANGUAGE += $(subst -I,-isystem,$(shell pkg-config --cflags ruby))
$(BRIDGES)/php_bridge.c.ok: LANGUAGE += $(subst -I,-isystem,$(shell php-config --includes))
JNI_HEADERS = $(dir $(realpath $(shell command -v javac)))../include
$(BRIDGES)/java_bridge.c.ok: LANGUAGE += -isystem$(JNI_HEADERS) -isystem$(JNI_HEADERS)/linux

$(BUILD)/lint/%.h.ok: %.h .clang-format
	@mkdir -p $(@D)
	clang-format --dry-run --Werror $<
	@touch $@

# Without carets, clang does not print how many warnings it hid in the system's headers.
$(BUILD)/lint/%.c.ok: %.c .clang-format .clang-tidy
	@mkdir -p $(@D)
	clang-format --dry-run --Werror $<
	clang-tidy --quiet $< -- $(LANGUAGE) -fno-caret-diagnostics
	@$(HOST_CC) $(LANGUAGE) -MM -MP -MT $@ -MF $(@:.ok=.d) $<
	@touch $@

include make/dist.mk
include make/fuzz.mk
include make/image.mk
include make/threads.mk

-include $(STAMPS:.ok=.d)
-include $(patsubst %.o,%.d,$(OBJECTS) $(CHECKED_OBJECTS) $(UNIT_OBJECTS) $(TOOL_OBJECTS))
-include $(ARM64_OBJECTS:.o=.d)
