#include "view/containers/code_owner.h"

#include <string.h>

#include "base/fd.h"
#include "view/names.h"

/* Each list has words with blanks between them. */
#define MAIN_NAMES "main main.main <module> <main> {main}"
#define RUNTIME_OBJECTS                                                                            \
	"libc.so libc-2 libc.musl libm.so libm-2 libpthread librt libdl ld-linux ld-musl ld-2 "    \
	"libstdc++ libc++ libgcc_s libjemalloc libtcmalloc libmimalloc"
/* For what is linked into a program itself. */
#define RUNTIME_PREFIXES                                                                           \
	"std:: core:: alloc:: hashbrown:: <std:: <core:: <alloc:: <hashbrown:: pthread_ sem_ "     \
	"futex_"
#define RUNTIME_NAMES                                                                              \
	"malloc calloc realloc free memcpy memmove memset memcmp memchr strlen strcmp strchr "     \
	"qsort printf snprintf fprintf fwrite fread read write pread pwrite readv writev open "    \
	"close fsync fdatasync mmap munmap poll select epoll_wait epoll_pwait accept accept4 "     \
	"connect recv send recvfrom sendto sleep usleep nanosleep clock_nanosleep clock_gettime "  \
	"pause syscall start_thread clone clone3 libc_start_main_stage2 memeqbody cmpbody "        \
	"aeshashbody indexbytebody"
/* PostgreSQL waits through these, whatever it waits for. */
#define WAITING_NAMES "WaitEventSetWait WaitLatch WaitLatchOrSocket LockAcquire LockAcquireExtended"
#define LIBRARY_PREFIXES "lua sqlite3 SSL_ EVP_ ZSTD_ LZ4_ pcre je_ boost:: absl:: tokio:: serde"
#define GO_PACKAGES                                                                                \
	"runtime internal syscall sync os net io bufio bytes strings strconv sort slices maps "    \
	"reflect fmt encoding crypto compress regexp math time unicode hash context database "     \
	"text html log container archive vendor type:"
#define COMPILER_SUFFIXES "part. isra. constprop. cold lto_priv. llvm."
#define JAVA_RUNTIME "java. javax. jdk. sun. com.sun. scala. kotlin. kotlinx. clojure."
#define JAVA_LIBRARIES                                                                             \
	"org.springframework. org.apache. org.hibernate. org.eclipse. io.netty. io.grpc. "         \
	"com.fasterxml. com.google. ch.qos."
#define LIBRARY_FOLDERS "/site-packages/ /dist-packages/ /gems/ /vendor/ /node_modules/"
#define RUNTIME_FOLDERS "/lib/python /lib64/python /lib/ruby/ /share/ruby/ /share/nodejs/"
#define SYSTEM_FOLDERS "/lib/ /lib64/ /usr/lib/ /usr/lib64/ /usr/local/lib/ /usr/local/lib64/"

enum match {
	MATCH_WHOLE,
	MATCH_START,
};

/* This runs for each function of a profile, so it looks only at words with the right first byte. */
static bool is_listed(struct cursor text, enum match match, const char *list)
{
	int first = cur_peek(&text);

	for (const char *word = list; first && (word = strchr(word, first)); word++) {
		size_t len = 0;

		if (word > list && word[-1] != ' ')
			continue;
		while (len < text.left && word[len] > ' ' && (uint8_t)word[len] == text.at[len])
			len++;
		if (word[len] <= ' ' && (match == MATCH_START || len == text.left))
			return true;
	}
	return false;
}

/* Each folder in the list begins with a slash. */
static bool has_listed_folder(struct cursor path, const char *list)
{
	for (; path.left; cur_u8(&path)) {
		if (cur_peek(&path) == '/' && is_listed(path, MATCH_START, list))
			return true;
	}
	return false;
}

/* "net/http.serve" is, and "sort.part.0", a compiler's piece of a C function, is not. */
static bool is_in_go_package(const char *name)
{
	size_t len = strcspn(name, "./");

	return name[len] && is_listed(cur_make(name, len), MATCH_WHOLE, GO_PACKAGES) &&
	       !is_listed(cur_of_text(name + len + 1), MATCH_START, COMPILER_SUFFIXES);
}

/* C reserves names with a leading underscore. Mangled ones have it too. */
static bool is_runtime_name(const char *name)
{
	struct cursor text = cur_of_text(name);
	bool is_of_c = !strchr(name, ':');

	return (name[0] == '_' && name[1] != 'Z' && name[1] != 'R') ||
	       cur_accept(&text, "operator ") || is_listed(text, MATCH_START, RUNTIME_PREFIXES) ||
	       (is_of_c && is_listed(text, MATCH_WHOLE, RUNTIME_NAMES " " WAITING_NAMES)) ||
	       is_in_go_package(name);
}

/* Also for a language's native extensions. Built-in code has a label for a path, such as "<frozen
 * os>" or "node:fs". */
static enum code_owner owner_of_script(struct cursor path)
{
	if (has_listed_folder(path, LIBRARY_FOLDERS))
		return OWNER_LIBRARY;
	if (has_listed_folder(path, RUNTIME_FOLDERS) ||
	    is_listed(path, MATCH_START, "<frozen <internal: node:"))
		return OWNER_RUNTIME;
	return OWNER_USER;
}

static enum code_owner owner_of_file(const struct image_row *image, const char *path,
                                     const char *name)
{
	struct cursor text = cur_of_text(path);
	bool is_shared = strstr(base_name(path), ".so");

	if (is_shared && owner_of_script(text) != OWNER_USER)
		return owner_of_script(text);
	if (is_listed(cur_of_text(base_name(path)), MATCH_START, RUNTIME_OBJECTS) ||
	    is_runtime_name(name))
		return OWNER_RUNTIME;
	if (image->language || is_listed(cur_of_text(name), MATCH_START, LIBRARY_PREFIXES) ||
	    (is_shared && is_listed(text, MATCH_START, SYSTEM_FOLDERS)))
		return OWNER_LIBRARY;
	return OWNER_USER;
}

static enum code_owner owner_of_java(struct cursor name)
{
	if (is_listed(name, MATCH_START, JAVA_RUNTIME))
		return OWNER_RUNTIME;
	if (is_listed(name, MATCH_START, JAVA_LIBRARIES))
		return OWNER_LIBRARY;
	return cur_ends_with(name, ".main") ? OWNER_USER_MAIN : OWNER_USER;
}

static enum code_owner owner_of_image(const struct profile *profile, row_id id, const char *name)
{
	const struct image_row *image = profile_image(profile, id);
	const char *path = profile_string(profile, image->path);

	switch (image->kind) {
	case IMAGE_KERNEL:
	case IMAGE_MODULE:
		return OWNER_KERNEL;
	case IMAGE_VDSO:
		return OWNER_RUNTIME;
	case IMAGE_SOURCE:
		return image->language == LANGUAGE_JAVA ? owner_of_java(cur_of_text(name))
		                                        : owner_of_script(cur_of_text(path));
	default:
		return owner_of_file(image, path, name);
	}
}

enum code_owner code_owner_of(const struct profile *profile, row_id frame)
{
	const struct frame_row *row = profile_frame(profile, frame);
	const char *name = profile_string(profile, profile_function(profile, row->function)->name);
	enum code_owner owner = owner_of_image(profile, row->image, name);

	if (owner == OWNER_USER && is_listed(cur_of_text(name), MATCH_WHOLE, MAIN_NAMES))
		return OWNER_USER_MAIN;
	return owner;
}
