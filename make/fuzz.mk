# make fuzz           runs each fuzz target for FUZZ_SECONDS of CPU time; see docs/hacking.md
# make fuzz-coverage  prints how many of the parsers' lines the corpora reach

.PHONY: fuzz fuzz-coverage

FUZZ := $(BUILD)/fuzz
FUZZ_CC ?= clang
FUZZ_SECONDS ?= 300
FUZZ_WORK ?= $(FUZZ)/work
FUZZ_TARGETS := $(filter-out test/fuzz/replay.c,$(wildcard test/fuzz/*.c))
FUZZ_OBJECTS := $(patsubst %.c,$(FUZZ)/objects/%.o,$(filter-out prof.c,$(SOURCES)) $(FUZZ_TARGETS))
REPLAY_OBJECTS := $(patsubst %.c,$(BUILD)/checked/%.o,$(wildcard test/fuzz/*.c))
FUZZ_LINK := -Wl,--wrap=debug_files_search,--wrap=debug_files_try -lz -lm

PARSERS := bts.c elf_mini.c \
	$(wildcard $(patsubst %,lib/%/*.c,codec demangle dwarf elf foreign isa lang/go source/perfdata unwind)) \
	$(wildcard $(patsubst %,lib/lang/%/*.c,chain hotspot php python ruby v8 vm)) \
	$(addprefix lib/base/,cursor.c fields.c) lib/branch/bts_thread.c \
	$(addprefix lib/container/,cgroup_path.c oci.c) lib/kernel/kallsyms.c lib/lang/jit/jit_table.c \
	$(addprefix lib/net/,http_response.c url.c) \
	lib/probe/arguments.c lib/source/perf/perf_record.c lib/source/rings/ring.c \
	$(addprefix lib/store/,chunk.c decoder.c last_span.c reader.c stream.c) \
	$(addprefix lib/symbol/,dynamic.c plt.c symtab_elf.c) $(addprefix lib/system/,cgroupfs.c procfs.c)
COUNTED_OBJECTS := $(PARSERS:%.c=$(FUZZ)/counted/%.o)

$(FUZZ)/objects/%.o: %.c
	@mkdir -p $(@D)
	$(FUZZ_CC) $(LANGUAGE) $(SANITIZE) -gline-tables-only -fsanitize=fuzzer-no-link -MMD -MP -c -o $@ $<

# ASan takes long to set up a large block, and short rounds are cut more often.
$(FUZZ)/objects/lib/source/perfdata/perf_data.o: LANGUAGE += -DROUND_BYTES=262144
$(FUZZ)/objects/lib/view/flame/flame_page.o: $(FLAME_PAGE)

$(FUZZ)/fuzzer: $(FUZZ_OBJECTS)
	$(FUZZ_CC) $(SANITIZE) -fsanitize=fuzzer -o $@ $^ $(FUZZ_LINK)

# The same targets without libFuzzer, for CI.
$(FUZZ)/replay: $(REPLAY_OBJECTS) $(BUILD)/checked/libprof.a
	@mkdir -p $(@D)
	$(HOST_CC) $(SANITIZE) -o $@ $^ $(FUZZ_LINK)

$(FUZZ)/counted/%.o: %.c
	@mkdir -p $(@D)
	$(HOST_CC) $(LANGUAGE) --coverage -MMD -MP -c -o $@ $<

# The counted parsers come first, so the library's copies of them are not linked.
$(FUZZ)/counted/replay: $(COUNTED_OBJECTS) $(REPLAY_OBJECTS) $(BUILD)/checked/libprof.a
	$(HOST_CC) $(SANITIZE) --coverage -o $@ $^ $(FUZZ_LINK)

fuzz: $(FUZZ)/fuzzer prof
	PYTHONPATH=test $(PYTHON) -m fuzz.seeds $(FUZZ_WORK)/corpus
	$(PYTHON) test/fuzz/campaign.py run $(FUZZ_WORK) $< $(FUZZ_SECONDS)

fuzz-coverage: $(FUZZ)/counted/replay
	@$(PYTHON) test/fuzz/campaign.py coverage $(FUZZ_WORK) $< $(COUNTED_OBJECTS)

-include $(patsubst %.o,%.d,$(FUZZ_OBJECTS) $(REPLAY_OBJECTS) $(COUNTED_OBJECTS))
