/* Prints the path of each file whose tables prof loads. The kernel is the real one. */
#include <stdio.h>

#include "track/images.h"

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
void __real_images_load(struct images *images, struct image *image, int fd, uint32_t pid);
void __wrap_images_load(struct images *images, struct image *image, int fd, uint32_t pid);

void __wrap_images_load(struct images *images, struct image *image, int fd, uint32_t pid)
{
	puts(image->path);
	fflush(stdout);
	__real_images_load(images, image, fd, pid);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
