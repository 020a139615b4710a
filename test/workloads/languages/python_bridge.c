/* The C extension of till.py. */
#include <Python.h>

#include "native_work.h"

static PyObject *left(PyObject *module, PyObject *unused)
{
	(void)module;
	(void)unused;
	Py_BEGIN_ALLOW_THREADS;
	work_for_left();
	Py_END_ALLOW_THREADS;
	Py_RETURN_NONE;
}

static PyObject *right(PyObject *module, PyObject *unused)
{
	(void)module;
	(void)unused;
	work_for_callback();
	Py_RETURN_NONE;
}

static PyObject *relay(PyObject *module, PyObject *callback)
{
	(void)module;
	work_for_relay();
	return PyObject_CallObject(callback, NULL);
}

PyMODINIT_FUNC PyInit_bridge(void)
{
	static PyMethodDef methods[] = { { "left", left, METH_NOARGS, NULL },
		                         { "right", right, METH_NOARGS, NULL },
		                         { "relay", relay, METH_O, NULL },
		                         { 0 } };
	static PyModuleDef module = { PyModuleDef_HEAD_INIT, .m_name = "bridge",
		                      .m_methods = methods };

	return PyModule_Create(&module);
}
