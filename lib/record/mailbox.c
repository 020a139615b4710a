#include "record/mailbox.h"

void mailbox_post_note(struct mailbox *mailbox, const char *text)
{
	size_t size = strlen(text) + 1;

	if (size > sizeof(mailbox->notes) - mailbox->notes_len)
		return;
	memcpy(mailbox->notes + mailbox->notes_len, text, size);
	mailbox->notes_len += size;
}

void mailbox_post_progress(struct mailbox *mailbox, const struct recorder_progress *progress)
{
	mailbox->progress = *progress;
	mailbox->has_new_progress = true;
}

void mailbox_show(struct mailbox *mailbox, const struct recorder_options *options)
{
	while (mailbox->shown_len < mailbox->notes_len) {
		const char *note = mailbox->notes + mailbox->shown_len;

		mailbox->shown_len += strlen(note) + 1;
		options->show_note(note);
	}
	if (!mailbox->has_new_progress)
		return;
	mailbox->has_new_progress = false;
	options->show_progress(&mailbox->progress);
}
