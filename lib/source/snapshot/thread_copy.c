/* Each read is a system call, for which the thread waits. Its frames lie close together, so memory
 * is read by the page, and the last few pages are kept. */
#include "source/snapshot/thread_copy.h"

#include "unwind/arch.h"

#define SMALLEST_PAGE (4 * KIB)
#define KEPT_PAGES 32
/* As many as the kernel follows for a perf event. */
#define MAX_CALLERS 127

struct kept_pages {
	uint64_t addresses[KEPT_PAGES];
	size_t read; /* so far; a new page takes the place of the oldest */
	uint8_t bytes[KEPT_PAGES][SMALLEST_PAGE];
};

struct paged_memory {
	struct memory memory;
	struct machine *machine;
	uint32_t tid;
	struct kept_pages *pages;
	struct stack_copy stack;
};

/* NULL if it cannot be read. */
static const uint8_t *find_page(const struct paged_memory *paged, uint64_t address)
{
	struct kept_pages *pages = paged->pages;
	size_t at = pages->read % KEPT_PAGES;

	for (size_t i = 0; i < min_u64(pages->read, KEPT_PAGES); i++) {
		if (pages->addresses[i] == address)
			return pages->bytes[i];
	}
	if (paged->machine->read_memory(paged->machine, paged->tid, address, pages->bytes[at],
	                                SMALLEST_PAGE) != SMALLEST_PAGE)
		return NULL;
	pages->addresses[at] = address;
	pages->read++;
	return pages->bytes[at];
}

static bool read_all(const struct memory *memory, uint64_t address, void *ret, size_t len)
{
	const struct paged_memory *paged = (const struct paged_memory *)memory;
	struct cursor stack = cur_from(paged->stack.bytes, address - paged->stack.start);
	const uint8_t *in_stack = cur_take(&stack, len);

	if (!stack.failed && len)
		return memcpy(ret, in_stack, len);
	for (size_t done = 0; done < len;) {
		size_t offset = (address + done) % SMALLEST_PAGE;
		size_t part = min_u64(SMALLEST_PAGE - offset, len - done);
		const uint8_t *page = find_page(paged, address + done - offset);

		if (!page)
			return false;
		memcpy((uint8_t *)ret + done, page + offset, part);
		done += part;
	}
	return true;
}

/* Whether the register holds a frame pointer at all is for the walk to judge. */
static void follow_frame_pointers(const struct memory *memory, struct thread_copy *copy)
{
	uint64_t record[2] = { copy->registers.values[UNWIND_NATIVE->saved[SLOT_FRAME_POINTER]],
		               copy->registers.values[UNWIND_NATIVE->pc] };

	do
		buffer_put_uint(&copy->callers, record[1], sizeof(uint64_t));
	while (copy->callers.len < MAX_CALLERS * sizeof(uint64_t) &&
	       record[0] % sizeof(uint64_t) == 0 &&
	       read_all(memory, record[0], record, sizeof(record)));
}

void thread_copy_fill(struct machine *machine, const struct copy_request *request,
                      struct thread_copy *copy)
{
	struct kept_pages pages;
	uint64_t sp = copy->registers.values[UNWIND_NATIVE->sp];
	struct chain_start start = request->start;

	pages.read = 0;
	copy->stack.len = copy->callers.len = copy->chain.len = 0;
	/* Nothing tells where a stack ends, so the copy goes on until a page cannot be read. */
	if (request->stack_bytes)
		copy->stack.len = machine->read_memory(
			machine, request->tid, sp, buffer_room(&copy->stack, request->stack_bytes),
			request->stack_bytes);
	/* Without the right to read the process, an empty chain would look like a true one. */
	if (!copy->stack.len)
		return;

	struct paged_memory paged = {
		{ read_all }, machine, request->tid, &pages, { sp, buffer_cursor(&copy->stack) }
	};

	if (request->wants_callers)
		follow_frame_pointers(&paged.memory, copy);
	start.registers = &copy->registers;
	if (request->plan)
		chain_read(request->plan, &paged.memory, &start, &copy->chain);
}

static struct buffer clone_bytes(const struct buffer *buffer)
{
	return (struct buffer){ buffer->len ? xmemdup(buffer->bytes, buffer->len) : NULL,
		                buffer->len, buffer->len };
}

struct thread_copy thread_copy_clone(const struct thread_copy *copy)
{
	return (struct thread_copy){ copy->registers, clone_bytes(&copy->stack),
		                     clone_bytes(&copy->callers), clone_bytes(&copy->chain) };
}

void thread_copy_deinit(struct thread_copy *copy)
{
	buffer_deinit(&copy->stack);
	buffer_deinit(&copy->callers);
	buffer_deinit(&copy->chain);
}
