/* Every kind of function symbol, for reading and not for running. It includes no header, so it
 * compiles for any target. */
int puts(const char *text);
int atoi(const char *text);
int getpid(void);
int exported(int value);

/* Called and also taken by address, which gives it a stub in .plt.got. */
int (*volatile taken)(void);

__attribute__((noinline)) static int hidden(int value)
{
	return value * getpid();
}

int exported(int value)
{
	return hidden(value) + puts("zoo");
}

int a_weak_and_long_alias(int value) __attribute__((weak, alias("exported")));
int __exported(int value) __attribute__((alias("exported"))); /* NOLINT */

__attribute__((used)) static int (*choose(void))(int)
{
	return hidden;
}

__attribute__((visibility("hidden"))) int indirect(int value) __attribute__((ifunc("choose")));

__asm__(".pushsection .text\n"
        ".globl unsized\n.type unsized, %function\n"
        "unsized: .fill 32, 1, 0\n"
        ".type outer, %function\n.type inner, %function\n"
        "outer: .fill 16, 1, 0\n"
        "inner: .fill 16, 1, 0\n.size inner, 16\n"
        "label: .fill 16, 1, 0\n.size outer, 48\n"
        ".popsection\n");

int main(int argc, char **argv)
{
	taken = getpid;
	return exported(argc) + indirect(atoi(argv[0])); /* NOLINT */
}
