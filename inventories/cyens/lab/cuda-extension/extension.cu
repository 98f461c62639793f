// A Python module with one kernel. nvcc is given MODULE, its name, and INIT, PyInit_ and that name.
#include <Python.h>

__global__ void twice(float *values) { values[threadIdx.x] *= 2; }

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, MODULE};

PyMODINIT_FUNC INIT() { return PyModule_Create(&definition); }
