#include "base/list.h"

void list_remove(struct link *link)
{
	struct list *list = link->list;

	if (!list)
		return;
	*(link->previous ? &link->previous->next : &list->first) = link->next;
	*(link->next ? &link->next->previous : &list->last) = link->previous;
	list->len--;
	link->list = NULL;
}

void list_append(struct list *list, struct link *link)
{
	list_remove(link);
	*link = (struct link){ .previous = list->last, .list = list };
	*(list->last ? &list->last->next : &list->first) = link;
	list->last = link;
	list->len++;
}

void *list_pop(struct list *list)
{
	struct link *first = list->first;

	if (first)
		list_remove(first);
	return first;
}
