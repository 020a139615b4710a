# prof under ThreadSanitizer, built by the host's compiler. Optimizing would only slow the build.
THREAD_FLAGS := -O0 -g1 -fsanitize=thread
THREAD_OBJECTS := $(patsubst %.c,$(BUILD)/threads/%.o,$(SOURCES) test/seams/walkers.c)

$(BUILD)/threads/%.o: %.c
	@mkdir -p $(@D)
	$(HOST_CC) $(LANGUAGE) $(THREAD_FLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/threads/prof: $(THREAD_OBJECTS)
	$(HOST_CC) $(THREAD_FLAGS) -Wl,--wrap=sampler_wanted_walkers -o $@ $^ -lz

test-threads:
	@scripts/packages.sh install build test
	$(AS_ROOT) $(PYTHON) -m pytest test/threads/races.py

-include $(THREAD_OBJECTS:.o=.d)
