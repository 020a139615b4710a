#include "load/unnamed_code.h"

#include "view/names.h"
#include "view/notes/quality.h"

void unnamed_code_merge(struct profile *profile)
{
	for (row_id id = 1; id < profile_count(profile, TABLE_FRAME); id++) {
		struct frame_row *frame = row_set_at(&profile->tables[TABLE_FRAME], id);
		const struct image_row *image = profile_image(profile, frame->image);

		if (!frame->function &&
		    (image->kind == IMAGE_ANONYMOUS || image_lacks_jit_names(image)))
			frame->function = profile_add_function(
				profile, (struct function_row){ GENERATED_START_OFF,
			                                        .image = frame->image });
	}
}
