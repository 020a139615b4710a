#include "track/jit_runtime.h"

#include <fnmatch.h>

#include "base/alloc.h"
#include "base/number.h"

/* The first that a process maps decides: OpenJ9 has a libjvm.so, and Python hosts other JITs. */
static const struct {
	char prefix[12];
	uint8_t runtime;
} signs[] = {
	{ "libj9vm", JIT_OPENJ9 },    { "libjvm.so", JIT_HOTSPOT }, { "libcoreclr", JIT_DOTNET },
	{ "libnode.so", JIT_NODE },   { "node", JIT_NODE },         { "beam.", JIT_ERLANG },
	{ "wasmtime", JIT_WASMTIME }, { "libpython3", JIT_PYTHON }, { "python3", JIT_PYTHON },
};

static const char *const runtime_advice[] = {
	[JIT_OTHER] = "have its runtime write /tmp/perf-PID.map or a jitdump",
	[JIT_NODE] = "start node with --perf-basic-prof",
	[JIT_HOTSPOT] = "record with --jvm-attach, and start java with -XX:+PreserveFramePointer "
			"for whole stacks",
	[JIT_OPENJ9] = "start OpenJ9's java with -XX:+PerfTool",
	[JIT_DOTNET] = "start .NET with DOTNET_PerfMapEnabled=1",
	[JIT_ERLANG] = "start erl with +JPperf true",
	[JIT_WASMTIME] = "start wasmtime with --profile=perfmap",
	[JIT_PYTHON] = "start python with -X perf",
};

static const char *const attach_advice[] = {
	[ATTACH_DONE] = "the JVM wrote no map that could be read; give it a writable /tmp",
	[ATTACH_NOT_READY] = "the JVM ended early or does not catch SIGQUIT; start it without -Xrs",
	[ATTACH_DISABLED] = "start java without -XX:+DisableAttachMechanism",
	[ATTACH_DENIED] = "--jvm-attach needs root or the JVM's user, and a writable /tmp there",
	[ATTACH_UNANSWERED] = "the JVM did not answer; try jcmd PID Compiler.perfmap",
	[ATTACH_REFUSED] = "the JVM refused; --jvm-attach needs HotSpot 17 or later, and in a user "
			   "namespace the JVM's own user",
};

bool jit_may_own(const struct mapping *mapping)
{
	if (!mapping)
		return false;

	const struct mapped_file *file = mapping->file;
	const struct image *image = file_image(file);

	/* A JIT that writes to its memfd makes that look replaced, whatever it holds. */
	if (image && (image->tables.gap == GAP_NONE || image->tables.gap == GAP_STRIPPED))
		return false;

	struct cursor path = cur_of_text(file->mapping.path);

	return file->kind == IMAGE_ANONYMOUS || cur_accept(&path, "/memfd:");
}

static const char *base_name(const struct mapping *mapping)
{
	const char *slash = strrchr(mapping->file->mapping.path, '/');

	return slash ? slash + 1 : "";
}

enum jit_runtime jit_runtime_of(const struct maps *maps)
{
	for (size_t i = 0; i < COUNT_OF(signs); i++) {
		maps_each(mapping, maps) {
			struct cursor name = cur_of_text(base_name(mapping));

			if (cur_accept(&name, signs[i].prefix))
				return signs[i].runtime;
		}
	}
	return JIT_OTHER;
}

const char *jit_dump_path(const struct maps *maps)
{
	maps_each(mapping, maps) {
		if (fnmatch("jit-*.dump", base_name(mapping), 0) == 0)
			return mapping->file->mapping.path;
	}
	return NULL;
}

char *jit_advice(enum jit_runtime runtime, const enum attach_result *attach)
{
	return xasprintf("JIT code has no names: %s",
	                 attach ? attach_advice[*attach] : runtime_advice[runtime]);
}
