/* Measures the rules of hotspot_scopes.h in a JVM that runs with DebugNonSafepoints. For each
 * address on standard input, it hides the records that a JVM otherwise lacks, and compares what the
 * rules then say with what all the records say. It prints a line for each rule: its name, and how
 * many addresses it left at the compiled method, gave a true inlined method, gave one that only the
 * record before them bears out, and gave one that neither of their records does. usage:
 * java_inlining PID LIBJVM */
#include <stdio.h>

#include "lang/hotspot/hotspot_code.h"
#include "own_process.h"

enum rule {
	RULE_LOOP,
	RULE_NEIGHBOURS,
	RULE_COUNT,
};

enum outcome {
	OUTERMOST,
	TRUE_INLINED,
	DISPUTED,
	WRONG,
	OUTCOME_COUNT,
};

struct method {
	struct java_code *code;
	scope_runs with_loops;
	scope_runs without_loops;
};

static const struct scope_run *run_at(const scope_runs *runs, uint64_t offset)
{
	return &runs->items[vec_count_up_to(runs, offset, offset) - 1];
}

static enum outcome judge(const scope_list *list, uint16_t claimed, uint16_t truth)
{
	const struct scope *scopes = list->items;

	if (!scopes[claimed].depth)
		return OUTERMOST;
	while (scopes[truth].depth > scopes[claimed].depth)
		truth = scopes[truth].caller;
	for (; claimed != NO_SCOPE;
	     claimed = scopes[claimed].caller, truth = scopes[truth].caller) {
		if (scopes[truth].depth != scopes[claimed].depth ||
		    scopes[truth].method != scopes[claimed].method)
			return WRONG;
	}
	return TRUE_INLINED;
}

static void apply_rules(const struct vm_build *build, const struct memory *memory,
                        const record_list *all, struct method *method)
{
	const struct java_code *code = method->code;
	auto_buffer struct buffer storage = { 0 };
	struct sweep_request request = {
		build->set, .code = memory_read(memory, code->start_pc,
		                                code->stubs_pc - code->start_pc, &storage)
	};
	auto_vec frame_runs frames = { 0 };
	auto_vec transfer_sites sites = { 0 };
	auto_vec transfer_sites calls = { 0 };
	auto_vec record_list records = { 0 };

	sweep_code(&request, &frames, &sites);
	vec_each(site, &sites) {
		if (site->flow == FLOW_CALL)
			vec_push(&calls, *site);
	}
	vec_each(record, all) {
		if (record->has_values)
			vec_push(&records, *record);
	}
	scope_runs_make(&code->scopes, &records, &sites, java_longest_guess(build),
	                &method->with_loops);
	scope_runs_make(&code->scopes, &records, &calls, java_longest_guess(build),
	                &method->without_loops);
}

static void release(struct method *method)
{
	fact_destroy((struct fact *)method->code);
	vec_free(&method->with_loops);
	vec_free(&method->without_loops);
}

static void measure(const struct vm_build *build, const struct memory *memory,
                    uint64_t counts[RULE_COUNT][OUTCOME_COUNT])
{
	struct method method = { 0 };

	for (char line[32]; fgets(line, sizeof(line), stdin);) {
		uint64_t pc = strtoull(line, NULL, 16);

		if (!method.code || pc < method.code->fact.key || pc >= method.code->fact.end) {
			auto_vec record_list records = { 0 };

			release(&method);
			method.code =
				(struct java_code *)java_code_read(build, memory, pc, &records);
			if (method.code && method.code->scopes.len)
				apply_rules(build, memory, &records, &method);
		}
		if (!method.with_loops.len || pc < method.code->start_pc ||
		    pc >= method.code->stubs_pc)
			continue;

		uint64_t offset = pc - method.code->start_pc;
		uint16_t claimed = run_at(&method.with_loops, offset)->scope;
		enum rule rule = claimed == run_at(&method.without_loops, offset)->scope
		                         ? RULE_NEIGHBOURS
		                         : RULE_LOOP;
		const struct scope_run *truth = run_at(&method.code->places, offset);
		enum outcome outcome = judge(&method.code->scopes, claimed, truth->scope);

		if (outcome == WRONG && truth->offset &&
		    judge(&method.code->scopes, claimed, truth[-1].scope) != WRONG)
			outcome = DISPUTED;
		counts[rule][outcome]++;
	}
	release(&method);
}

int main(int argc, char **argv)
{
	static const char *const names[] = { "loop", "neighbours" };
	uint64_t counts[RULE_COUNT][OUTCOME_COUNT] = { 0 };
	struct image_tables tables;

	if (argc != 3 || !load_file(argv[2], &tables))
		return 1;

	struct logged_memory memory = { { read_and_log }, (pid_t)strtoul(argv[1], NULL, 10), NULL };
	struct vm_build build = { tables.interpreter, tables.bare.instruction_set,
		                  .bias = find_bias((uint32_t)memory.pid, argv[2], &tables) };
	enum language_gap gap = hotspot_open(&build, &memory.memory);

	if (!gap)
		measure(&build, &memory.memory, counts);
	for (size_t rule = 0; rule < RULE_COUNT; rule++)
		printf("%s %lu %lu %lu %lu\n", names[rule], counts[rule][OUTERMOST],
		       counts[rule][TRUE_INLINED], counts[rule][DISPUTED], counts[rule][WRONG]);
	image_tables_deinit(&tables);
	return gap != LANGUAGE_GAP_NONE;
}
