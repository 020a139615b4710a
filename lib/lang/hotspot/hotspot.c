#include "lang/hotspot/hotspot.h"

#include <stdio.h>

#include "lang/hotspot/hotspot_code.h"
#include "lang/hotspot/hotspot_frames.h"
#include "lang/hotspot/hotspot_method.h"

/* The file describes itself as "... JRE (17.0.15+6-Debian), built on", where a vendor may put a
 * name of its own first, in brackets too. */
static struct cursor find_release(struct interpreter_file *file)
{
	struct cursor rest = interpreter_file_find(file, " JRE (");
	struct cursor release = cur_until(&rest, ')');

	if (cur_accept(&rest, " ("))
		release = cur_until(&rest, ')');
	release = cur_until(&release, '-');
	return cur_until(&release, '+');
}

/* OpenJ9 has a libjvm.so too, without these tables. */
static void examine(struct interpreter_file *file, struct interpreter *ret)
{
	ret->root_vaddr = interpreter_file_symbol(file, "gHotSpotVMStructs");
	ret->known_object_vaddr = interpreter_file_symbol(file, "gHotSpotVMTypes");
	if (!ret->root_vaddr || !ret->known_object_vaddr) {
		*ret = (struct interpreter){ 0 };
		return;
	}

	struct cursor release = find_release(file);

	snprintf(ret->release, sizeof(ret->release), "Java%s%.*s", release.left ? " " : "",
	         CUR_ARGS(release));
	ret->is_known = true;
}

static uint64_t identify(const struct vm_build *build, const struct memory *memory,
                         const struct question *question)
{
	return question->type == FACT_CODE ? java_code_identify(build, memory, question->key) : 0;
}

static struct fact *read_fact(const struct vm_build *build, const struct memory *memory,
                              const struct question *question)
{
	return question->type == FACT_CODE ? java_code_read(build, memory, question->address, NULL)
	                                   : java_method_read(build, memory, question->address);
}

static const struct vm_kind vm = { hotspot_open, hotspot_read_stamp, hotspot_count_frees, identify,
	                           read_fact,    hotspot_step,       hotspot_expand };

const struct interpreter_kind hotspot_kind = {
	.language = LANGUAGE_JAVA,
	.sign = "JVM_StartThread",
	.vm = &vm,
	.examine = examine,
};
