/* Prints the path of each file whose tables prof loads. The kernel is the real one. */
#include <stdio.h>

#include "image/images.h"

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
void __real_images_load(struct images *images, struct image *image, int fd,
                        const struct mapper *mapper);
void __wrap_images_load(struct images *images, struct image *image, int fd,
                        const struct mapper *mapper);

void __wrap_images_load(struct images *images, struct image *image, int fd,
                        const struct mapper *mapper)
{
	puts(image->path);
	fflush(stdout);
	__real_images_load(images, image, fd, mapper);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
