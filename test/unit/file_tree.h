/* A temporary directory that stands in for / in a test. */
#pragma once

#define PMUS "sys/bus/event_source/devices/"

struct tree {
	char path[32];
	int root;
};

struct tree tree_create(void);
/* Makes the directories on the way too. */
void tree_put(const struct tree *tree, const char *path, const char *text);
void tree_remove(struct tree *tree);
