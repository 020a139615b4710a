/* Runtimes name a container's cgroup after its id, each in its own way: /docker/ID, or
 * docker-ID.scope under systemd, or below a pod's cgroup in kubepods. A process may sit in a
 * cgroup below its container's, and containers can nest, so every component of the path is tried
 * and the innermost match holds. */
#include "container/cgroup_path.h"

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/number.h"

/* A static pod has a hash of this length in place of a UUID. */
#define MIN_POD_UID_LEN 32

struct walk {
	const char *path;
	struct cursor rest;
	struct cursor parent;
	struct cursor name;
	struct cursor so_far; /* the path up to and including name */
};

static struct walk walk_start(const char *path)
{
	return (struct walk){ .path = path, .rest = cur_of_text(path) };
}

static bool walk_next(struct walk *walk)
{
	size_t offset = strlen(walk->path) - walk->rest.left;

	if (!walk->rest.left)
		return false;
	walk->parent = walk->name;
	walk->name = cur_until(&walk->rest, '/');
	walk->so_far = cur_make(walk->path, offset + walk->name.left);
	return true;
}

static struct cursor after_last(struct cursor text, char delimiter)
{
	struct cursor part = text;

	while (text.left)
		part = cur_until(&text, delimiter);
	return part;
}

/* Whether something stands between that prefix and that suffix. */
static bool match(struct cursor name, const char *prefix, const char *suffix, struct cursor *ret)
{
	*ret = name;
	return cur_accept(ret, prefix) && cur_accept_suffix(ret, suffix) && ret->left;
}

/* The id must follow the prefix at once, which leaves out crio-conmon-ID and libpod-conmon-ID. */
static bool match_long_id(struct cursor name, struct cursor *ret)
{
	static const char *const prefixes[] = {
		"", "docker-", "cri-containerd-", "crio-", "libpod-", "libpod-payload-", "nerdctl-",
	};

	name = after_last(name, ':');
	cur_accept_suffix(&name, ".scope");
	for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
		if (match(name, prefixes[i], "", ret) && is_long_id(*ret))
			return true;
	}
	return false;
}

static bool match_lxc(const struct walk *walk, struct cursor *ret)
{
	struct cursor below_root;

	if (match(walk->name, "lxc.payload.", "", ret))
		return true;
	*ret = walk->name;
	if (cur_equals(walk->parent, "lxc.payload"))
		return ret->left;
	return match(walk->so_far, "/lxc/", "", &below_root) && below_root.left == ret->left;
}

static bool match_machine(const struct walk *walk, struct cursor *ret)
{
	struct cursor below = walk->rest;
	struct cursor child = cur_until(&below, '/');
	struct cursor unused;

	if (cur_equals(child, "supervisor"))
		return false;
	if (match(walk->name, "systemd-nspawn@", ".service", ret))
		return true;
	/* systemd's machine.slice holds containers, but libvirt registers its virtual machines
	 * there in the same way. */
	if (!cur_equals(walk->parent, "machine.slice") ||
	    match(walk->name, "machine-qemu\\x2d", "", &unused))
		return false;
	/* A scope that nspawn makes by itself has no prefix, and is known by its child. */
	return match(walk->name, "machine-", ".scope", ret) ||
	       (cur_equals(child, "payload") && match(walk->name, "", ".scope", ret));
}

/* systemd writes \xNN for a byte that a unit's name cannot hold. */
static void unescape_unit(struct cursor text, struct buffer *out)
{
	while (text.left) {
		struct cursor ahead = text;
		bool is_escape = cur_accept(&ahead, "\\x");
		struct cursor digits = cur_slice(&ahead, 2);
		uint8_t byte = (uint8_t)cur_number(&digits, 16);

		if (is_escape && byte && !digits.left)
			text = ahead;
		else
			byte = cur_u8(&text);
		buffer_put_byte(out, byte);
	}
}

static void take_component(const struct walk *walk, struct container_names *names)
{
	auto_buffer struct buffer machine = { 0 };
	struct cursor id;

	if (match_lxc(walk, &id)) {
		names_start(names, walk->so_far, id);
		names->is_final = true;
	} else if (match_long_id(walk->name, &id) || match(walk->name, "runc-", ".scope", &id) ||
	           match(walk->name, "crun-", ".scope", &id)) {
		names_start(names, walk->so_far, id);
	} else if (match_machine(walk, &id)) {
		unescape_unit(id, &machine);
		names_start(names, walk->so_far, buffer_cursor(&machine));
		names->is_final = true;
	}
}

bool runtime_parse_cgroup(const char *cgroup, struct container_names *ret)
{
	*ret = (struct container_names){ 0 };
	for (struct walk walk = walk_start(cgroup); walk_next(&walk);)
		take_component(&walk, ret);
	return ret->name != NULL;
}

struct path_hints cgroup_path_hints(const char *cgroup)
{
	struct path_hints hints = { 0 };

	for (struct walk walk = walk_start(cgroup); walk_next(&walk);) {
		struct cursor unit = cur_until(&walk.name, ':');
		struct cursor found;

		if (match(unit, "user-", ".slice", &found) && !hints.user_id.left)
			hints.user_id = found;
		if (cur_accept_suffix(&unit, ".slice"))
			unit = after_last(unit, '-');
		if (match(unit, "pod", "", &found) && found.left >= MIN_POD_UID_LEN)
			hints.pod_uid = found;
	}
	return hints;
}

/* The unit that systemd makes for SLICE:PREFIX:NAME; NULL for a claim of another form. */
static char *scope_of(const char *claim)
{
	struct cursor rest = cur_of_text(claim);

	cur_until(&rest, ':');

	auto_free char *prefix = cur_dup(cur_until(&rest, ':'));
	auto_free char *name = cur_dup(rest);

	if (*claim == '/' || !*name)
		return NULL;
	return xasprintf("%s%s%s.scope", prefix, *prefix ? "-" : "", name);
}

struct cursor cgroup_path_claimed(const char *cgroup, const char *claim)
{
	auto_free char *scope = scope_of(claim);

	for (struct walk walk = walk_start(cgroup); walk_next(&walk);) {
		if (walk.name.left && cur_equals(walk.so_far, claim))
			return walk.so_far;
		/* A runtime that does not use systemd takes such a claim for a plain name. */
		if (scope && (cur_equals(walk.name, scope) || cur_equals(walk.name, claim)))
			return walk.so_far;
	}
	return cur_make(cgroup, 0);
}
