/* Calls the C library's malloc 1,000 times. */
#include "workload.h"

int main(void)
{
	begin();
	for (int i = 0; i < 1000; i++) {
		void *volatile block = malloc(1);

		free(block);
	}
	return 0;
}
