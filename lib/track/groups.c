#include "track/groups.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/hash.h"

/* A runtime execs a few times before it has written its state. */
#define MAX_LOOK_UPS 8
#define SETTLING_NS (500 * NS_PER_MS)
#define IDLE_PERIODS 10
#define ROOT_CGROUP_ID 1

struct look_up_job {
	struct job job;
	struct groups *groups;
	struct membership subject;
	struct host_view host;
	struct placement placement;
	bool is_new_cgroup;
	enum verdict verdict;
	struct container_names names;
};

struct group *group_ref(struct group *group)
{
	if (group)
		group->refs++;
	return group;
}

void group_unref(struct group *group)
{
	if (group)
		group->refs--;
}

void membership_set(struct membership *membership, struct membership wanted)
{
	group_unref(membership->cgroup);
	group_unref(membership->pid_namespace);
	*membership =
		(struct membership){ group_ref(wanted.cgroup), group_ref(wanted.pid_namespace) };
}

struct group *group_container(struct group *group)
{
	return !group || group->names.name ? group : group->owner;
}

bool group_is_unsettled(const struct group *group)
{
	if (!group || group->names.is_final)
		return false;
	return group->is_looking ||
	       (group->born_at && monotonic_ns() < group->born_at + SETTLING_NS);
}

static struct group *add_group(struct groups *groups, uint64_t id)
{
	struct group *group = xmalloc(sizeof(*group));

	*group = (struct group){
		.serial = ++groups->serials, .id = id, .used_in = groups->period, .cid = CID_UNKNOWN
	};
	vec_push(&groups->all, group);
	return group;
}

static struct group *find_path(const struct groups *groups, const char *path, size_t len)
{
	struct group *group = map_get(&groups->by_path, hash_bytes(path, len));

	return group && !group->has_exited && cur_equals(cur_make(path, len), group->path) ? group
	                                                                                   : NULL;
}

static void find_owner(const struct groups *groups, struct group *group)
{
	for (size_t len = strlen(group->path); len-- > 1;) {
		struct group *above =
			group->path[len] == '/' ? find_path(groups, group->path, len) : NULL;

		if (above && above->names.name) {
			group_unref(group->owner);
			group->owner = group_ref(above);
			group->label_is_written = false;
			return;
		}
	}
}

void group_mark_exited(struct group *group)
{
	if (group) {
		group->has_exited = true;
		group->label_is_written = false;
	}
}

static struct group *cgroup_for(struct groups *groups, uint64_t id, const char *path)
{
	struct group *group = id ? map_get(&groups->by_id, id) : NULL;

	if (!group)
		group = find_path(groups, path, strlen(path));
	if (!group || (id && group->id && group->id != id)) {
		group_mark_exited(group);
		group = add_group(groups, id);
		group->path = xstrdup(path);
		map_put(&groups->by_path, hash_bytes(path, strlen(path)), group);
		find_owner(groups, group);
	}
	if (id) {
		group->id = id;
		map_put(&groups->by_id, id, group);
	}
	group->used_in = groups->period;
	return group;
}

/* Takes the names, unless the group has better ones. */
static void give_names(struct group *group, struct container_names *names)
{
	if (group->names.is_final)
		return;
	container_names_deinit(&group->names);
	group->names = *names;
	group->label_is_written = false;
	*names = (struct container_names){ 0 };
}

static void claim_cgroup(struct groups *groups, struct group *member, struct container_names *names)
{
	size_t len = strlen(names->cgroup);
	struct group *root = strcmp(member->path, names->cgroup) == 0
	                             ? member
	                             : cgroup_for(groups, 0, names->cgroup);
	bool is_news = !root->names.name;

	give_names(root, names);
	if (!is_news)
		return;
	vec_each(entry, &groups->all) {
		struct group *below = *entry;

		if (below->path && !below->has_exited &&
		    strncmp(below->path, root->path, len) == 0 && below->path[len] == '/')
			find_owner(groups, below);
	}
}

/* A runtime's own process still has the host's namespaces when it enters the cgroup. */
static void learn_cid(struct group *container, struct namespaces namespaces)
{
	if (!container || !namespaces.pid)
		return;

	uint32_t cid = has_own_cgroups(namespaces) ? namespaces.cgroup : namespaces.pid;
	uint8_t rank = has_own_cgroups(namespaces) ? 3 : 1 + has_own_pids(namespaces);

	if (rank > container->cid_rank) {
		container->cid = cid;
		container->cid_rank = rank;
		container->label_is_written = false;
	}
}

static void look_up_run(struct job *job)
{
	struct look_up_job *look = (struct look_up_job *)job;

	look->verdict =
		placement_judge(&look->host, &look->placement, look->is_new_cgroup, &look->names);
}

/* A runtime's first process has its namespaces before its cgroup, and may have been judged then. */
static void absorb(struct group *container, struct group *pid_namespace, uint32_t pid)
{
	if (!container || !pid_namespace || !pid_namespace->names.name ||
	    pid_namespace->init_pid != pid)
		return;
	container_names_deinit(&pid_namespace->names);
	pid_namespace->names = (struct container_names){ 0 };
	group_unref(pid_namespace->owner);
	pid_namespace->owner = group_ref(container);
	pid_namespace->label_is_written = false;
}

static void apply_verdict(struct look_up_job *look)
{
	struct group *cgroup = look->subject.cgroup;
	struct group *pid_namespace = look->subject.pid_namespace;

	if (look->verdict == KNOWN_RUNTIME ||
	    (look->verdict == UNKNOWN_RUNTIME && !group_container(cgroup)))
		claim_cgroup(look->groups, cgroup, &look->names);
	else if (look->verdict == NAMESPACES_ONLY && pid_namespace)
		give_names(pid_namespace, &look->names);
	absorb(group_container(cgroup), pid_namespace, look->placement.pid);
	learn_cid(group_container(cgroup), look->placement.namespaces);
}

static void look_up_finish(struct job *job, bool stalled)
{
	struct look_up_job *look = (struct look_up_job *)job;
	struct group *cgroup = look->subject.cgroup;
	struct placement next = cgroup->next_look;

	look->groups->look_ups--;
	cgroup->is_looking = false;
	cgroup->next_look = (struct placement){ 0 };
	if (!stalled)
		apply_verdict(look);
	if (!stalled && next.cgroup)
		groups_place(look->groups, &next);
	placement_deinit(&next);
	membership_set(&look->subject, (struct membership){ 0 });
}

static void look_up_destroy(struct job *job)
{
	struct look_up_job *look = (struct look_up_job *)job;

	placement_deinit(&look->placement);
	container_names_deinit(&look->names);
	free(look);
}

static struct placement copy_placement(const struct placement *placement)
{
	struct placement copy = *placement;

	copy.cgroup = xstrdup(placement->cgroup);
	return copy;
}

static void look_up(struct groups *groups, struct membership subject,
                    const struct placement *placement)
{
	static const struct job_class class = { look_up_run, look_up_finish, look_up_destroy };
	struct look_up_job *look = xmalloc(sizeof(*look));

	*look = (struct look_up_job){
		.job.class = &class,
		.groups = groups,
		.host = *groups->host,
		.placement = copy_placement(placement),
		.is_new_cgroup = subject.cgroup->born_at != 0,
	};
	membership_set(&look->subject, subject);
	subject.cgroup->is_looking = true;
	groups->look_ups++;
	if (groups->side_band) {
		worker_submit_urgent(groups->side_band, &look->job);
		return;
	}
	look->verdict = placement_judge_alone(placement, &look->names);
	look_up_finish(&look->job, false);
	look_up_destroy(&look->job);
}

static void look_up_if_due(struct groups *groups, struct membership subject,
                           const struct placement *placement)
{
	struct group *cgroup = subject.cgroup;
	bool is_new_namespace = subject.pid_namespace && !subject.pid_namespace->look_ups;

	if (cgroup->names.is_final || (cgroup->look_ups >= MAX_LOOK_UPS && !is_new_namespace) ||
	    !placement_may_be_container(groups->host, placement))
		return;
	if (cgroup->is_looking && !is_new_namespace) {
		placement_deinit(&cgroup->next_look);
		cgroup->next_look = copy_placement(placement);
		return;
	}
	if (subject.pid_namespace)
		subject.pid_namespace->look_ups = 1;
	cgroup->look_ups += cgroup->look_ups < MAX_LOOK_UPS;
	look_up(groups, subject, placement);
}

void groups_add_cgroup(struct groups *groups, uint64_t id, const char *path)
{
	struct group *cgroup = cgroup_for(groups, id, path);
	struct placement placement = { .cgroup = cgroup->path,
		                       .namespaces.mnt = groups->host->mnt_inode };

	cgroup->born_at = monotonic_ns();
	look_up_if_due(groups, (struct membership){ .cgroup = cgroup }, &placement);
}

static struct group *pid_namespace_for(struct groups *groups, const struct placement *placement)
{
	struct group *group = map_get(&groups->by_pid_namespace, placement->namespaces.pid);
	bool is_init = placement->inner_pid == 1;

	if (!group || (is_init && group->init_pid && group->init_pid != placement->pid)) {
		group_mark_exited(group);
		group = add_group(groups, placement->namespaces.pid);
		map_put(&groups->by_pid_namespace, group->id, group);
	}
	if (is_init)
		group->init_pid = placement->pid;
	group->used_in = groups->period;
	return group;
}

struct membership groups_place(struct groups *groups, const struct placement *placement)
{
	struct membership membership = { .cgroup = cgroup_for(groups, placement->cgroup_id,
		                                              placement->cgroup) };

	if (has_own_pids(placement->namespaces))
		membership.pid_namespace = pid_namespace_for(groups, placement);
	learn_cid(group_container(membership.cgroup), placement->namespaces);
	look_up_if_due(groups, membership, placement);
	return membership;
}

struct group *groups_cgroup_of(const struct groups *groups, struct membership process,
                               uint64_t cgroup_id)
{
	struct group *sampled = map_get(&groups->by_id, cgroup_id);

	/* Without an id, the process's group is from a hierarchy that samples do not tell. */
	if (!sampled || (process.cgroup && !process.cgroup->id && !group_container(sampled)))
		return process.cgroup;
	/* Until a first controller is enabled in cgroup v2, every sample has the root's id. */
	if (cgroup_id == ROOT_CGROUP_ID && process.cgroup && !process.cgroup->id_was_sampled)
		return process.cgroup;
	sampled->id_was_sampled = true;
	return sampled;
}

struct group *groups_count_sample(struct groups *groups, struct membership sample, uint32_t pid,
                                  struct namespaces namespaces)
{
	struct group *group = sample.cgroup;

	if (!group)
		return NULL;
	/* The first sample can come from a runtime's own process, which proves nothing yet. */
	if (!group->was_sampled && (has_own_pids(namespaces) || group->names.name)) {
		group->was_sampled = true;
		look_up_if_due(groups, sample,
		               &(struct placement){ .pid = pid,
		                                    .namespaces = namespaces,
		                                    .cgroup = group->path });
	}
	if (!group_container(group) && group_container(sample.pid_namespace))
		group = sample.pid_namespace;
	group->used_in = groups->period;
	learn_cid(group_container(group), namespaces);
	return group;
}

static void remove_if_current(struct map *map, uint64_t key, const struct group *group)
{
	if (map_get(map, key) == group)
		map_remove(map, key);
}

static void free_group(struct group *group)
{
	container_names_deinit(&group->names);
	placement_deinit(&group->next_look);
	free(group->path);
	free(group);
}

static void forget(struct groups *groups, struct group *group)
{
	if (group->path)
		remove_if_current(&groups->by_path, hash_bytes(group->path, strlen(group->path)),
		                  group);
	remove_if_current(group->path ? &groups->by_id : &groups->by_pid_namespace, group->id,
	                  group);
	group_unref(group->owner);
	free_group(group);
}

void groups_trim(struct groups *groups)
{
	size_t kept = 0;

	vec_each(entry, &groups->all) {
		struct group *group = *entry;

		if (!group->path && !group->refs && !group->has_exited)
			group_mark_exited(group);
		if (group->refs || group->used_in + IDLE_PERIODS > groups->period)
			groups->all.items[kept++] = group;
		else
			forget(groups, group);
	}
	groups->all.len = kept;
	groups->period++;
}

void groups_deinit(struct groups *groups)
{
	vec_each(group, &groups->all)
		free_group(*group);
	vec_free(&groups->all);
	map_deinit(&groups->by_path);
	map_deinit(&groups->by_id);
	map_deinit(&groups->by_pid_namespace);
}
