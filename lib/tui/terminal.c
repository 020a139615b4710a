/* The terminal is either as we found it, or entered: without echo and line editing, and on the
 * alternate screen. Signal handlers must be able to put it back, so that state is global. */
#include "tui/terminal.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/fd.h"
#include "base/number.h"

/* The alternate screen, the cursor, and wrapping, which a misjudged width would set off. */
#define ENTER "\033[?1049h\033[?25l\033[?7l"
#define LEAVE "\033[m\033[?7h\033[?25h\033[?1049l"
/* An Escape that nothing follows within this time is the key itself. */
#define SEQUENCE_TIMEOUT_MS 50
#define USUAL_LINES 24
#define USUAL_COLUMNS 80

static int keyboard = -1;
static struct termios original;
static sigset_t waiting_mask;
static volatile sig_atomic_t is_entered;

static void enter(void)
{
	struct termios raw = original;

	raw.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
	raw.c_cc[VMIN] = 1;
	raw.c_cc[VTIME] = 0;
	/* In the background this stops us until we are in front again. */
	tcsetattr(keyboard, TCSANOW, &raw);
	if (is_entered)
		return;
	is_entered = true;
	write_all(STDOUT_FILENO, ENTER, sizeof(ENTER) - 1);
}

void terminal_close(void)
{
	if (!is_entered)
		return;
	write_all(STDOUT_FILENO, LEAVE, sizeof(LEAVE) - 1);
	tcsetattr(keyboard, TCSANOW, &original);
	is_entered = false;
}

static void handle(int number, void (*handler)(int))
{
	struct sigaction action = { .sa_handler = handler, .sa_flags = SA_NODEFER | SA_RESTART };
	struct sigaction former;

	if (sigaction(number, NULL, &former) == 0 && former.sa_handler != SIG_IGN)
		sigaction(number, &action, NULL);
}

static void take_default_action(int number)
{
	terminal_close();
	if (number == SIGINT || number == SIGTERM || number == SIGHUP)
		_exit(0);
	handle(number, SIG_DFL);
	raise(number);
}

static void on_screen_signal(int number)
{
	int errnum = errno;

	if (number == SIGTSTP) {
		take_default_action(number);
		handle(number, on_screen_signal);
	}
	enter();
	errno = errnum;
}

bool terminal_is_capable(void)
{
	const char *kind = getenv("TERM");

	return isatty(STDOUT_FILENO) && kind && *kind && strcmp(kind, "dumb") != 0;
}

void terminal_catch_signals(void)
{
	for (int number = 1; number <= SIGRTMAX; number++) {
		bool stops_or_resumes = number >= SIGCONT && number <= SIGTTOU;

		if (!stops_or_resumes && number != SIGCHLD && number != SIGURG &&
		    number != SIGWINCH)
			handle(number, take_default_action);
	}
}

int terminal_open(struct error *err)
{
	static const int screen_signals[] = { SIGWINCH, SIGTSTP, SIGCONT };
	sigset_t deferred;

	/* A recording may have come through stdin. */
	keyboard = isatty(STDIN_FILENO) ? STDIN_FILENO : open("/dev/tty", O_RDONLY | O_CLOEXEC);
	if (keyboard < 0 || tcgetattr(keyboard, &original) < 0) {
		err_set(err, errno, "cannot read keys from the terminal");
		return err_fix(err, "use --stdio");
	}
	/* These arrive only while we wait for a key, so never in the middle of a picture. */
	sigemptyset(&deferred);
	for (size_t i = 0; i < COUNT_OF(screen_signals); i++)
		sigaddset(&deferred, screen_signals[i]);
	sigprocmask(SIG_BLOCK, &deferred, &waiting_mask);
	for (size_t i = 0; i < COUNT_OF(screen_signals); i++)
		handle(screen_signals[i], on_screen_signal);
	terminal_catch_signals();
	alloc_before_exit = terminal_close;
	enter();
	return 0;
}

struct terminal_size terminal_size(void)
{
	struct winsize window = { 0 };

	ioctl(STDOUT_FILENO, TIOCGWINSZ, &window);
	return (struct terminal_size){ window.ws_row ? window.ws_row : USUAL_LINES,
		                       window.ws_col ? window.ws_col : USUAL_COLUMNS };
}

/* 0 if none comes. */
static uint8_t next_byte_of_sequence(void)
{
	struct pollfd keys = { .fd = keyboard, .events = POLLIN };
	uint8_t byte;

	return poll(&keys, 1, SEQUENCE_TIMEOUT_MS) == 1 && read(keyboard, &byte, 1) == 1 ? byte : 0;
}

static int read_sequence(void)
{
	/* The last byte of a sequence, or the digit before its tilde. */
	static const char names[] = "ABCDHF561478Z";
	static const uint16_t keys[] = { KEY_UP,   KEY_DOWN,    KEY_RIGHT,     KEY_LEFT, KEY_HOME,
		                         KEY_END,  KEY_PAGE_UP, KEY_PAGE_DOWN, KEY_HOME, KEY_END,
		                         KEY_HOME, KEY_END,     KEY_LEFT };
	uint8_t byte = next_byte_of_sequence();
	uint8_t parameter = 0;
	size_t parameter_len = 0;

	if (byte != '[' && byte != 'O')
		return KEY_ESCAPE;
	for (byte = next_byte_of_sequence(); byte && byte < '@'; byte = next_byte_of_sequence()) {
		parameter = byte;
		parameter_len++;
	}
	if (byte == '~' && parameter_len == 1)
		byte = parameter;

	const char *name = byte ? strchr(names, byte) : NULL;

	return name ? keys[name - names] : KEY_NONE;
}

int terminal_next_key(int other_fd)
{
	struct pollfd fds[] = { { .fd = keyboard, .events = POLLIN },
		                { .fd = other_fd, .events = POLLIN } };
	uint8_t byte;

	if (ppoll(fds, COUNT_OF(fds), NULL, &waiting_mask) <= 0 || !fds[0].revents)
		return KEY_NONE;
	if (read(keyboard, &byte, 1) != 1)
		return KEY_HANGUP;
	return byte == KEY_ESCAPE ? read_sequence() : byte;
}
