/* Prints each line of its input as a demangled C++ name, or as it is: a stand-in for c++filt -p. */
#include <stdio.h>

#include "base/alloc.h"
#include "demangle/demangle.h"

int main(void)
{
	auto_buffer struct buffer out = { 0 };
	auto_free char *line = NULL;
	size_t cap = 0;

	while (getline(&line, &cap, stdin) > 0) {
		line[strcspn(line, "\n")] = 0;
		out.len = 0;
		puts(demangle_cxx(cur_of_text(line), &out) ? buffer_text(&out) : line);
	}
	return 0;
}
