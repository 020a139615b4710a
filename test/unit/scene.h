/* Synthetic profiles for the tests of views, and their output as text. */
#pragma once

#include "base/clock.h"
#include "view/report/report.h"

#define START (1798167731 * NS_PER_S)
#define ONE(word)                                                                                  \
	{                                                                                          \
		(char *[]){ word }, 1                                                              \
	}

/* A profile, how to read it, and the latest output. */
struct scene {
	struct profile profile;
	row_id host;
	row_id event;
	row_id server;
	row_id hot_stack;
	struct filter_spec spec;
	struct report_style style;
	struct stack_options stacks;
	char *text;
	size_t text_len;
};

#define auto_scene __attribute__((cleanup(scene_deinit)))

void scene_deinit(struct scene *scene);
string_id text_id(struct scene *scene, const char *text);
row_id group(struct scene *scene, uint32_t serial);
void add_label(struct scene *scene, uint32_t serial, const char *name, struct label_row label);
row_id add_task(struct scene *scene, uint32_t serial, uint32_t pid, const char *comm);
row_id add_image(struct scene *scene, const char *path, const char *build_id,
                 struct image_row image);
row_id add_call(struct scene *scene, row_id parent, row_id image, uint64_t off, const char *name);
void add_sample(struct scene *scene, row_id task, row_id stack, uint64_t second,
                uint64_t weight_ms);
void use_event(struct scene *scene, const char *name, enum weight_unit unit);
void add_run(struct scene *scene, const char *name, uint64_t start);
void scene_init(struct scene *scene);
FILE *start_output(struct scene *scene, struct filter *filter);
const char *end_output(struct scene *scene, struct filter *filter, FILE *out);
const char *listed(struct scene *scene,
                   void (*write)(const struct profile *, const struct filter *, FILE *));
const char *reported(struct scene *scene, const char *sort,
                     void (*write)(const struct query *, const struct report_style *, FILE *));
void check_report_has(struct scene *scene, const char *sort, const char *part);
/* The notes about names and losses, a line for each. */
const char *notes_of(struct scene *scene);
