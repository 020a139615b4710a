/* From its second write on, the writer seems 64 MiB behind. The kernel is the real one. */
#include "base/number.h"
#include "record/output.h"

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
void __real_output_write(struct output *output, struct buffer *bytes);
void __wrap_output_write(struct output *output, struct buffer *bytes);

void __wrap_output_write(struct output *output, struct buffer *bytes)
{
	static int writes;

	if (++writes == 2)
		output->unwritten_bytes += 64 * MIB;
	__real_output_write(output, bytes);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
