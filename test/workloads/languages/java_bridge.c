/* The native method of Till.java, which calls back into Java. */
#include <jni.h>

#include "native_work.h"

JNIEXPORT void JNICALL Java_Till_relay(JNIEnv *env, jclass till);

JNIEXPORT void JNICALL Java_Till_relay(JNIEnv *env, jclass till)
{
	work_for_relay();
	(*env)->CallStaticVoidMethod(env, till,
	                             (*env)->GetStaticMethodID(env, till, "calledBack", "()V"));
	work_for_left();
	work_for_callback();
}
