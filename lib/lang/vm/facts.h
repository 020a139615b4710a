/* What has been read of one virtual machine's memory, and for which times it is proven.
 *
 * A sample holds addresses. What lies there is read later, when it may have been freed and the
 * address used again. So a fact has a span of time, and serves only the samples within it. The span
 * grows forwards each time that a job finds the same object there again. It reaches back before the
 * first read only as far as the VM is known to have freed nothing.
 *
 * A look-up that finds nothing notes a question, and the owner has a job answer those. This file
 * reads no memory and starts no job. */
#pragma once

#include "base/map.h"
#include "base/vec.h"

#define MAX_QUESTIONS 4096
#define RECENT_CODE_SLOTS 256

enum fact_type {
	FACT_CODE, /* it is found by any address inside it; the others by their key */
	FACT_FUNCTION,
	FACT_CLOSURE,
	FACT_SCRIPT,
};

enum fact_life {
	LIFE_UNTIL_READ,    /* a later sample needs a later read */
	LIFE_WHILE_STAMPED, /* likewise, unless the VM's stamp has not changed */
	LIFE_WHILE_QUIET,   /* what a sample has shown in use lasts until the VM frees something */
	LIFE_ENDLESS,       /* its key tells it from every other */
};

/* For which later samples the look-ups for one would give the same. The least comes first. */
enum lasting {
	LASTS_NOT,
	LASTS_UP_TO_EACH_READ, /* these two while the facts keep their version */
	LASTS_UNTIL_DOUBTED,
};

/* The first member of each form. */
struct fact {
	uint64_t key;      /* of code: where it starts */
	uint64_t end;      /* of code */
	uint64_t identity; /* tells it from a later object at its address; never 0 */
	enum fact_type type;
	enum fact_life life;
	size_t bytes;
	void (*release)(struct fact *fact); /* frees its members; may be NULL */

	/* The rest is set here. */
	uint64_t true_from;
	uint64_t seen_from; /* when it was first read */
	uint64_t seen_until;
	uint64_t frees; /* the VM's count and its stamp when it was last read */
	uint64_t stamp;
	uint64_t used_at;
	bool is_listed;       /* in `used` */
	bool was_seen_in_use; /* by a sample, with nothing freed from then until the read */
};

/* Of the events' clock. */
struct time_span {
	uint64_t from;
	uint64_t until;
};

struct question {
	enum fact_type type;
	uint64_t key;
	uint64_t address;  /* to read it at; 0 if it is only to be confirmed */
	uint64_t time;     /* of the sample that asked */
	uint64_t identity; /* of the fact that is known under the key, or 0 */
	bool is_in_use;    /* at that very time */
	/* A job sets one of these two, or neither. */
	bool is_confirmed;
	struct fact *answer;
};

typedef VEC(struct question) question_list;

struct code_place {
	uint64_t start;
	struct fact *fact;
};

/* What one job found besides its answers. */
struct reading {
	struct time_span time;
	uint64_t frees; /* read last. It grows before the VM frees anything that has run. */
	bool has_never_freed;
	uint64_t stamp; /* read first. It changes whenever the VM makes or frees code. */
};

/* A zeroed one is empty. */
struct facts {
	VEC(struct code_place) code; /* by address; none overlaps another */
	struct fact
		*recent_code[RECENT_CODE_SLOTS]; /* by a hash of the last address sought in it */
	struct map by_key;
	VEC(struct fact *) used; /* since the last job, of those that need a read for each sample */
	size_t bytes;

	question_list questions;
	struct map asked;    /* these two by type and key: questions without an answer so far, */
	struct map failures; /* and when a job last found none */
	bool is_lacking;     /* a look-up failed that a job may mend; the owner clears it */
	bool needed_read;    /* likewise: one depended on how lately the VM was read */
	bool is_urgent;      /* a sample asks that has waited for a job already */
	bool may_guess;      /* the owner's to set: the sample will wait for what is lacking */
	bool is_closed;      /* the owner's to set: nothing more can be read */

	uint64_t read_at; /* when the last job began */
	uint64_t frees;
	uint64_t stamp;
	bool has_new_stamp;
	uint64_t version;       /* it changes when a fact is dropped or may have ended */
	uint64_t all_true_from; /* no fact's span begins later */
	enum lasting lasting;   /* look-ups only lower it */
	uint64_t quiet_since;   /* from then on, `frees` has been the same */
};

/* The fact, if it was true at some time within the span. */
const struct fact *facts_find(struct facts *facts, enum fact_type type, uint64_t key,
                              uint64_t address, struct time_span span);
/* The code at the address at a sample's time. While that has to be confirmed, it may give the code
 * of an earlier time, so that one walk asks about all its frames. */
const struct fact *facts_guess_code(struct facts *facts, uint64_t pc, uint64_t time);
/* Asks whether what samples have just used is still there. The next ones are likely to need it. */
void facts_ask_ahead(struct facts *facts);
/* Moves the next job's questions into `ret`, in order of type and key. */
void facts_take_questions(struct facts *facts, question_list *ret);
/* Takes the answers out of the questions. Without `has_room` it keeps no new fact. */
void facts_learn(struct facts *facts, question_list *questions, const struct reading *reading,
                 bool has_room);
/* For questions that no job will answer. */
void facts_forget_questions(struct facts *facts);
/* Drops what no sample has used since that time. */
void facts_trim(struct facts *facts, uint64_t time);
void facts_deinit(struct facts *facts);
/* Takes NULL. */
void fact_destroy(struct fact *fact);

static inline struct time_span moment(uint64_t time)
{
	return (struct time_span){ time, time };
}
