#include "record/handover.h"

#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/number.h"

/* A message holds the file's number, so that a gap tells of files that were missed. */
struct message {
	struct msghdr header;
	struct iovec number;
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof(int))];
	} rights;
};

/* It zeroes musl's padding too, so the calls need none of its large wrappers. */
static void message_init(struct message *message, struct handover *end, int file)
{
	*message = (struct message){
		.header = { .msg_iov = &message->number,
		            .msg_iovlen = 1,
		            .msg_control = &message->rights,
		            .msg_controllen = sizeof(message->rights) },
		.number = { end->files, sizeof(*end->files) },
		.rights.header = { .cmsg_len = CMSG_LEN(sizeof(int)),
		                   .cmsg_level = SOL_SOCKET,
		                   .cmsg_type = SCM_RIGHTS },
	};
	memcpy(CMSG_DATA(&message->rights.header), &file, sizeof(file));
}

int handover_open(struct handover *giver, struct handover *taker)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) < 0)
		return -1;
	giver->socket = ends[0];
	taker->socket = ends[1];
	giver->is_open = taker->is_open = true;
	return 0;
}

void handover_give(struct handover *giver, int file)
{
	struct message message;

	if (!giver->is_open)
		return;
	++*giver->files;
	message_init(&message, giver, file);
	syscall(SYS_sendmsg, giver->socket, &message.header, MSG_NOSIGNAL);
}

int handover_take(struct handover *taker, uint64_t timeout_ns)
{
	struct pollfd watched = { .fd = taker->is_open ? taker->socket : -1, .events = POLLIN };
	struct message message;
	int file = -1;

	if (poll(&watched, 1, min_u64((timeout_ns + NS_PER_MS - 1) / NS_PER_MS, INT32_MAX)) <= 0)
		return -1;
	message_init(&message, taker, file);
	taker->is_open = syscall(SYS_recvmsg, taker->socket, &message.header, 0) != 0;
	memcpy(&file, CMSG_DATA(&message.rights.header), sizeof(file));
	return file;
}
