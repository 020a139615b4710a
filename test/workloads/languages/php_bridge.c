/* The C extension of till.php. Not every build has pcntl, so it can fork too. */
#include <php.h>
#include <sys/wait.h>

#include "native_work.h"

#define FUNCTION(name) static void name(zend_execute_data *execute_data, zval *return_value)

FUNCTION(left)
{
	ZEND_PARSE_PARAMETERS_NONE();
	work_for_left();
	RETURN_NULL();
}

FUNCTION(right)
{
	ZEND_PARSE_PARAMETERS_NONE();
	work_for_callback();
	RETURN_NULL();
}

FUNCTION(relay)
{
	work_for_relay();
	call_user_function(NULL, NULL, ZEND_CALL_ARG(execute_data, 1), return_value, 0, NULL);
}

/* Returns true in the child, and false in the parent once the child has ended. */
FUNCTION(fork_and_wait)
{
	ZEND_PARSE_PARAMETERS_NONE();

	pid_t child = fork();

	RETURN_BOOL(child == 0 || waitpid(child, NULL, 0) < 0);
}

ZEND_BEGIN_ARG_INFO(any_arguments, 0)
ZEND_END_ARG_INFO()

static const zend_function_entry functions[] = {
	{ .fname = "bridge_left", .handler = left, .arg_info = any_arguments },
	{ .fname = "bridge_right", .handler = right, .arg_info = any_arguments },
	{ .fname = "bridge_relay", .handler = relay, .arg_info = any_arguments },
	{ .fname = "bridge_fork", .handler = fork_and_wait, .arg_info = any_arguments },
	{ 0 },
};

static zend_module_entry bridge_module_entry = {
	STANDARD_MODULE_HEADER,    "bridge", functions, NULL, NULL, NULL, NULL, NULL, "1",
	STANDARD_MODULE_PROPERTIES
};

ZEND_GET_MODULE(bridge)
