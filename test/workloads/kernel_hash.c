/* kernel_hash ALGORITHM BLOCKS: hashes them in the module that has that hash. */
#include <linux/if_alg.h>
#include <sys/socket.h>

#include "workload.h"

int main(int argc, char **argv)
{
	static char block[32768];
	struct sockaddr_alg address = { .salg_family = AF_ALG, .salg_type = "hash" };
	int family = socket(AF_ALG, SOCK_SEQPACKET, 0);

	require(argc == 3, "arguments");
	snprintf((char *)address.salg_name, sizeof(address.salg_name), "%s", argv[1]);
	require(bind(family, (struct sockaddr *)&address, sizeof(address)) == 0, "bind");

	int hash = accept(family, NULL, NULL);

	for (long left = strtol(argv[2], NULL, 10); left > 0; left--)
		require(write(hash, block, sizeof(block)) > 0, "write");
	return 0;
}
