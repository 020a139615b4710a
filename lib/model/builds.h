/* Which program an image row is of. Its build-id alone does not say: see elf/fingerprint.h. */
#pragma once

#include "model/profile.h"

/* The GNU build-id, or else Go's, or 0. */
static inline string_id image_id(const struct image_row *image)
{
	return image->build_id ? image->build_id : image->go_id;
}

/* For each image, whether the profile shows that different programs have its build-id. The caller
 * frees the array. */
bool *images_find_shared_ids(const struct profile *profile);
