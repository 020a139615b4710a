/* Which function of a stack explains its time. */
#include "base/number.h"
#include "check.h"
#include "scene.h"
#include "view/containers/where.h"

static const struct {
	const char *object;
	const char *path;
	struct image_row row;
} objects[] = {
	{ "app", "/usr/sbin/app", { .kind = IMAGE_FILE } },
	{ "plugin", "/opt/shop/plugin.so", { .kind = IMAGE_FILE } },
	{ "libc", "/lib/x86_64-linux-gnu/libc.so.6", { .kind = IMAGE_FILE } },
	{ "libz", "/usr/lib/libz.so.1", { .kind = IMAGE_FILE } },
	{ "libjvm", "/opt/jdk/libjvm.so", { .kind = IMAGE_FILE, .language = LANGUAGE_JAVA } },
	{ "ext", "/opt/lib/python3.11/lib-dynload/_json.so", { .kind = IMAGE_FILE } },
	{ "kernel", "[kernel.kallsyms]", { .kind = IMAGE_KERNEL } },
	{ "java", "Any.java", { .kind = IMAGE_SOURCE, .language = LANGUAGE_JAVA } },
	{ "py", "/srv/shop.py", { .kind = IMAGE_SOURCE, .language = LANGUAGE_PYTHON } },
	{ "stdlib",
	  "/usr/lib/python3.11/json.py",
	  { .kind = IMAGE_SOURCE, .language = LANGUAGE_PYTHON } },
	{ "flask",
	  "/usr/lib/python3/dist-packages/flask.py",
	  { .kind = IMAGE_SOURCE, .language = LANGUAGE_PYTHON } },
	{ "express", "/srv/node_modules/a.js", { .kind = IMAGE_SOURCE, .language = LANGUAGE_JS } },
	{ "js", "/srv/shop.js", { .kind = IMAGE_SOURCE, .language = LANGUAGE_JS } },
};

/* The frames are "OBJECT NAME", outermost first, with semicolons between. A name may be missing. */
static row_id add_stack(struct scene *scene, const char *frames)
{
	row_id stack = 0;

	for (struct cursor rest = cur_of_text(frames); rest.left;) {
		struct cursor frame = cur_until(&rest, ';');
		struct cursor object = cur_until(&frame, ' ');
		auto_free char *name = cur_dup(frame);
		size_t at = 0;

		while (!cur_equals(object, objects[at].object))
			CHECK(++at < COUNT_OF(objects));
		stack = add_call(scene, stack,
		                 add_image(scene, objects[at].path, "", objects[at].row),
		                 0x100ULL * stack, *name ? name : NULL);
	}
	return stack;
}

static void check_where(const char *frames, const char *wanted)
{
	auto_scene struct scene scene;
	auto_buffer struct buffer text = { 0 };

	scene_init(&scene);

	row_id stack = add_stack(&scene, frames);
	auto_free struct where *wheres = where_of_stacks(&scene.profile);
	row_id frame = profile_stack(&scene.profile, wheres[stack].stack)->frame;

	where_put_name(&scene.profile, frame, &text);
	where_put_origin(&scene.profile, frame, &text);
	CHECK_TEXT(buffer_text(&text), wanted);
}

#define START_UP "app _start;libc __libc_start_main;"

TEST(where_is_the_users_function_before_a_librarys)
{
	check_where(START_UP "app main;app copy_rows;libc memcpy;kernel do_page_fault",
	            "copy_rows");
	check_where(START_UP "app main;app pack;libz deflate;libz", "pack");
	check_where(START_UP "app main;app sort_rows;libc qsort;app compare", "compare");
	check_where(START_UP "app main;app load;plugin render;libc malloc", "render");
	check_where("app main;app parse;app std::vector<int>::push_back;app operator new", "parse");
	check_where("app main;app parse;app __memcpy_avx;kernel clear_page", "parse");
	check_where(
		"app runtime.main;app main.main;app main.sum;app net/http.Get;app runtime.mallocgc",
		"main.sum");
	check_where("app main;app post;app pthread_mutex_lock;app __lll_lock_wait", "post");
	check_where("app main;app run;app sort.part.0", "sort.part.0");
	check_where("py <module>;flask dispatch;py price;stdlib dumps;ext encode", "price");
	check_where("express handle;js render;express send", "render");
	check_where("java java.lang.Thread.run;java shop.Till.scan;java java.util.HashMap.get",
	            "shop.Till.scan");
}

TEST(where_is_a_name_before_an_address)
{
	check_where(START_UP "app main;app output_chain;app;libz deflate;libz;libz crc32",
	            "deflate (libz.so.1)");
	check_where("app main;app evalGenericCommand;app luaCallFunction;app lua_pcall;app;app",
	            "evalGenericCommand");
	check_where("app main;app execute;app;libc malloc", "execute");
	check_where(START_UP "app;app;libc fwrite;libc write;kernel vfs_write",
	            "fwrite (libc.so.6)");
	check_where(START_UP "app;app", "unnamed code in app");
}

TEST(where_is_main_only_if_nothing_says_more)
{
	check_where(START_UP "app main;libc memcpy", "main");
	check_where(START_UP "app main;libz deflate;libz", "deflate (libz.so.1)");
	check_where("py <module>;flask run;flask dispatch;stdlib dumps", "dispatch (flask.py)");
	check_where("libc start_thread;libjvm run;libjvm evacuate", "evacuate (libjvm.so)");
	check_where("app runtime.gcBgMarkWorker;app runtime.scanobject",
	            "runtime.scanobject (app)");
	check_where("app main;libjvm call;libjvm;stdlib bootstrap;stdlib get;libc sem_wait",
	            "get (json.py)");
	check_where("kernel kthread;kernel kswapd", "kswapd (kernel)");
}

static const char *where_of_two(struct scene *scene, uint64_t named_ms, uint64_t unnamed_ms)
{
	scene_init(scene);
	add_label(scene, 2, "web", (struct label_row){ .cid = 8 });
	add_sample(scene, add_task(scene, 2, 300, "worker-1"), add_stack(scene, "py price"), 0,
	           named_ms / 2);
	add_sample(scene, add_task(scene, 2, 400, "worker-2"), add_stack(scene, "py cart;py price"),
	           0, named_ms / 2);
	add_sample(scene, add_task(scene, 2, 500, "helper"), add_stack(scene, "app"), 0,
	           unnamed_ms);
	scene->spec.containers = (struct choices)ONE("web");

	const char *text = reported(scene, "sym", report_write_json);

	scene->spec.containers = (struct choices){ 0 };
	return text;
}

TEST(where_joins_threads_and_yields_to_unnamed_code_only_with_a_small_share)
{
	auto_scene struct scene named;
	auto_scene struct scene unnamed;

	CHECK(strstr(where_of_two(&named, 300, 700),
	             "\"lang\": \"python\", \"where\": \"price\", \"where_percent\": 30.000"));
	CHECK(strstr(where_of_two(&unnamed, 20, 980), "\"lang\": \"native\", \"where\": null"));
}
