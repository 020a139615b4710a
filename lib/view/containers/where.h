/* The one function of a stack that best says where its time goes. The innermost frame seldom does:
 * it is the kernel's, or memcpy, or an address in a stripped file. So the user's own function comes
 * before a library's, and a name before an address. */
#pragma once

#include "base/buffer.h"
#include "view/containers/code_owner.h"

struct where {
	/* The stack that ends with that function. Without any fit name, the one that ends with the
	 * innermost frame of user code. */
	row_id stack;
	uint32_t language; /* enum language_id */
};

/* One for each stack. The caller frees them. */
struct where *where_of_stacks(const struct profile *profile);
/* What makes two frames the same answer: a name, or else an object. */
uint64_t where_identity(const struct profile *profile, row_id frame);
/* Its function, or "unnamed code in OBJECT". */
void where_put_name(const struct profile *profile, row_id frame, struct buffer *out);
/* What a reader needs beside the name, not yet escaped: " till.py:8", " (libz.so.1)", or nothing.
 */
void where_put_origin(const struct profile *profile, row_id frame, struct buffer *out);
