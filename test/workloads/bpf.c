/* For guests only.
 * bpf NAME RUNS: loads a program whose second function is NAME, waits at the gate, runs it
 * and unloads it. bpf refuse COMMAND...: runs the command with no bpf system call. */
#include <errno.h>
#include <linux/bpf.h>
#include <linux/btf.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <string.h>
#include <sys/syscall.h>

#include "workload.h"

#define COUNT(array) (sizeof(array) / sizeof(*(array)))
#define KIND(kind) ((uint32_t)(kind) << 24)
#define NAME_SIZE 64
#define SECOND_FUNCTION 2

static int bpf_call(enum bpf_cmd command, union bpf_attr *attr)
{
	int result = (int)syscall(SYS_bpf, command, attr, sizeof(*attr));

	require(result >= 0, "bpf");
	return result;
}

/* The types are: int, a function that returns it, and the two functions. */
static int load_btf(const char *name)
{
	static union bpf_attr attr;
	struct {
		struct btf_header header;
		uint32_t integer[4];
		uint32_t types[3][3];
		char names[3][NAME_SIZE];
	} btf = {
		.header = { BTF_MAGIC, BTF_VERSION, 0, sizeof(btf.header), 0,
		            sizeof(btf.integer) + sizeof(btf.types),
		            sizeof(btf.integer) + sizeof(btf.types), sizeof(btf.names) },
		.integer = { 1, KIND(BTF_KIND_INT), 4, 32 },
		.types = { { 0, KIND(BTF_KIND_FUNC_PROTO), 1 },
		           { NAME_SIZE, KIND(BTF_KIND_FUNC), 2 },
		           { 2 * NAME_SIZE, KIND(BTF_KIND_FUNC), 2 } },
		.names = { "\0int", "entry_with_a_long_name" },
	};

	snprintf(btf.names[2], NAME_SIZE, "%s", name);
	attr.btf = (uintptr_t)&btf;
	attr.btf_size = sizeof(btf);
	return bpf_call(BPF_BTF_LOAD, &attr);
}

static int load_program(const char *name)
{
	static union bpf_attr attr;
	static const struct bpf_func_info functions[] = { { 0, 3 }, { SECOND_FUNCTION, 4 } };
	static const struct bpf_insn code[] = {
		{ .code = BPF_JMP | BPF_CALL, .src_reg = BPF_PSEUDO_CALL, .imm = 1 },
		{ .code = BPF_JMP | BPF_EXIT },
		[SECOND_FUNCTION] = { .code = BPF_ALU64 | BPF_MOV },
		{ .code = BPF_ALU64 | BPF_ADD, .imm = 1 },
		{ .code = BPF_JMP | BPF_JLT, .off = -2, .imm = 2000 },
		{ .code = BPF_JMP | BPF_EXIT },
	};

	attr.prog_type = BPF_PROG_TYPE_SOCKET_FILTER;
	attr.insns = (uintptr_t)code;
	attr.insn_cnt = COUNT(code);
	attr.license = (uintptr_t) "GPL";
	attr.prog_btf_fd = (uint32_t)load_btf(name);
	attr.func_info = (uintptr_t)functions;
	attr.func_info_cnt = COUNT(functions);
	attr.func_info_rec_size = sizeof(*functions);
	return bpf_call(BPF_PROG_LOAD, &attr);
}

static void run_program(int program)
{
	static union bpf_attr attr;
	static char packet[64];

	attr.test.prog_fd = (uint32_t)program;
	attr.test.data_in = (uintptr_t)packet;
	attr.test.data_size_in = sizeof(packet);
	attr.test.repeat = 1000;
	bpf_call(BPF_PROG_TEST_RUN, &attr);
}

static void refuse_bpf(void)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_bpf, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = { COUNT(rules), rules };

	require(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0, "seccomp");
}

/* A child keeps the program loaded until it is killed. Prints its pid. */
static void leave_holder(void)
{
	pid_t child = fork();

	require(child >= 0, "fork");
	if (child)
		printf("%d\n", child);
	else
		pause();
}

int main(int argc, char **argv)
{
	require(argc >= 3, "arguments");
	if (strcmp(argv[1], "refuse") == 0) {
		refuse_bpf();
		require(execvp(argv[2], argv + 2) == 0, argv[2]);
	}

	int program = load_program(argv[1]);

	begin();
	for (long left = strtol(argv[2], NULL, 10); left > 0; left--)
		run_program(program);
	if (getenv("KEEP_LOADED"))
		leave_holder();
	return 0;
}
