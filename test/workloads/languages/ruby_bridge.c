/* The C extension of till.rb. */
#include <ruby.h>

#include "native_work.h"

static VALUE left(VALUE self)
{
	work_for_left();
	return self;
}

static VALUE right(VALUE self)
{
	work_for_callback();
	return self;
}

static VALUE relay(VALUE self, VALUE callback)
{
	work_for_relay();
	return rb_funcall(self, SYM2ID(callback), 0);
}

/* Nearly all of its time goes to entering and leaving the callback. */
static VALUE knock(VALUE self, VALUE callback, VALUE times)
{
	for (long left = NUM2LONG(times); left > 0; left--)
		rb_funcall(self, SYM2ID(callback), 0);
	return self;
}

void Init_bridge(void)
{
	rb_define_global_function("bridge_left", left, 0);
	rb_define_global_function("bridge_right", right, 0);
	rb_define_global_function("bridge_relay", relay, 1);
	rb_define_global_function("bridge_knock", knock, 2);
}
