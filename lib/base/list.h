/* A doubly linked list whose links lie inside the items, so that any item can leave or change lists
 * at once. A zeroed list is empty, and a zeroed link is in no list. Neither may move in use. */
#pragma once

#include <stddef.h>

struct link {
	struct link *previous;
	struct link *next;
	struct list *list;
};

struct list {
	struct link *first;
	struct link *last;
	size_t len;
};

void list_remove(struct link *link);
/* Takes the link out of its former list. */
void list_append(struct list *list, struct link *link);
/* These two are for items whose first member is the link. list_pop gives NULL at the end. */
void *list_pop(struct list *list);
#define list_each(type, item, list)                                                                \
	for (type *item = (type *)(list)->first; item; item = (type *)((struct link *)item)->next)
