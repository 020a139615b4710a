#include "source/bts_choice.h"

#include <fcntl.h>

#include "base/fd.h"
#include "base/number.h"
#include "bts.h"
#include "source/perf_open.h"
#include "source/refusal.h"

#define PMU_TYPE_FILE "/sys/bus/event_source/devices/intel_bts/type"
#define MAX_CPUINFO_BYTES (16 * MIB)

/* Of the first CPU. */
static bool cpu_has(struct cursor cpuinfo, const char *field, const char *word)
{
	while (cpuinfo.left) {
		struct cursor line = cur_until(&cpuinfo, '\n');

		if (!cur_equals(cur_word(&line), field))
			continue;
		while (line.left) {
			if (cur_equals(cur_word(&line), word))
				return true;
		}
		break;
	}
	return false;
}

/* Elsewhere the older event opens too, as a counter that interrupts at each branch and knows no
 * targets. So that it opens proves nothing. */
static int check_cpu(struct cursor cpuinfo, struct error *err)
{
	if (!cpuinfo.left)
		return err_set(err, 0, "cannot read /proc/cpuinfo to see whether this CPU has BTS");
	if (!cpu_has(cpuinfo, "vendor_id", "GenuineIntel"))
		return err_set(err, 0, "only Intel's CPUs have BTS, and this is another vendor's");
	if (cpu_has(cpuinfo, "flags", "bts"))
		return 0;
	if (cpu_has(cpuinfo, "flags", "hypervisor"))
		return err_set(err, 0, "the hypervisor does not give this virtual machine BTS");
	return err_set(err, 0, "this CPU has no BTS");
}

struct perf_event_attr bts_chosen_attr(const struct bts_choice *choice, unsigned features)
{
	struct perf_event_attr attr = attr_quiet(features);

	if (choice->has_aux)
		bts_attr_aux(&attr, choice->pmu_type);
	else
		bts_attr_samples(&attr);
	return attr;
}

/* Returns the errno, or 0. */
static int try_choice(const struct bts_choice *choice)
{
	struct perf_event_attr attr = bts_chosen_attr(choice, 0);
	auto_close int fd = perf_open(&attr, 0, -1, 0);

	return fd < 0 ? errno : 0;
}

static bool is_denial(int errnum)
{
	return errnum == EACCES || errnum == EPERM;
}

int bts_explain(int errnum, struct error *err)
{
	if (is_denial(errnum) || errnum == ENOSYS || errnum == EMFILE || errnum == ENFILE)
		return refusal_explain(errnum, NEED_OWN_TASKS, err);
	if (errnum != EBUSY)
		return err_set(err, errnum, "the kernel does not offer BTS");
	err_set(err, 0, "BTS is busy: another tracer uses it, LBR or Intel PT");
	return err_fix(err, "end that tracer");
}

static int choose(struct bts_choice *ret, struct error *err)
{
	auto_buffer struct buffer cpuinfo = { 0 };
	int64_t type = 0;
	bool has_pmu = read_number_at(AT_FDCWD, PMU_TYPE_FILE, &type) == 0;

	*ret = (struct bts_choice){ .has_aux = true, .pmu_type = (uint32_t)type };

	int aux_errnum = has_pmu ? try_choice(ret) : ENOENT;

	if (!aux_errnum)
		return 0;
	ret->has_aux = false;
	read_file_at(AT_FDCWD, "/proc/cpuinfo", MAX_CPUINFO_BYTES, &cpuinfo);
	if (check_cpu(buffer_cursor(&cpuinfo), err) < 0)
		return -1;

	int errnum = try_choice(ret);

	if (!errnum)
		return 0;
	if (is_denial(aux_errnum) && !is_denial(errnum))
		return refusal_explain(aux_errnum, NEED_KERNEL, err);
	bts_explain(errnum, err);
	if (!has_pmu && errnum == EOPNOTSUPP && cpu_has(buffer_cursor(&cpuinfo), "flags", "pti"))
		err_wrap(err,
		         "page-table isolation turns intel_bts off, and the older event fails");
	return -1;
}

int bts_choose(struct bts_choice *ret, struct error *err)
{
	if (choose(ret, err) == 0)
		return 0;
	return err_fix(err, "prof bts --step traces without BTS, slowly");
}
