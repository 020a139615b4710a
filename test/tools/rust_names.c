/* Demangles each line of the standard input. A name that is not understood is printed as it is. */
#include <stdio.h>
#include <stdlib.h>

#include "demangle/demangle.h"

int main(void)
{
	auto_buffer struct buffer out = { 0 };
	char *line = NULL;
	size_t capacity = 0;

	while (getline(&line, &capacity, stdin) > 0) {
		line[strcspn(line, "\n")] = '\0';
		out.len = 0;
		puts(demangle_rust(cur_of_text(line), &out) ? buffer_text(&out) : line);
	}
	free(line);
	return 0;
}
