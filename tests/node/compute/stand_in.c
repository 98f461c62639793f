/* A stand-in for libcuda and HIP. It runs the probes' kernel on the CPU, so it tests their calls
   and their checking, never a GPU. GPUS is the count; FAULT makes the last GPU misbehave. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int current = -1;

static int gpus(void) { return atoi(getenv("GPUS")); }
static int fault(const char *name) { return !strcmp(getenv("FAULT"), name); }
static int last(void) { return current == gpus() - 1; }

int cuInit(unsigned flags) { return fault("driver") ? 803 : gpus() ? 0 : 100; }
int cuDeviceGetCount(int *count) { *count = gpus(); return cuInit(0); }
int cuDeviceGet(int *device, int index) { *device = index; return 0; }
int cuDeviceGetName(char *name, int size, int device) { snprintf(name, size, "Card %d", device); return 0; }
int cuDevicePrimaryCtxRetain(uintptr_t *context, int device) { *context = (1ul << 40) + device; return 0; }
int cuDevicePrimaryCtxRelease(int device) { return 0; }
int cuCtxSetCurrent(uintptr_t context) { current = context & 255; return context >> 40 ? 0 : 201; }
int cuModuleLoadData(void **module, const char *image) { *module = strdup(image); return current < 0 ? 201 : 0; }
int cuModuleGetFunction(void **kernel, char *module, const char *name) { return (*kernel = strstr(module, name)) ? 0 : 500; }
int cuMemAlloc_v2(void **address, size_t size) { *address = malloc(size); return 0; }
int cuMemcpyHtoD_v2(void *to, void *from, size_t size) { memcpy(to, from, size); return 0; }
int cuMemcpyDtoH_v2(void *to, void *from, size_t size) { memcpy(to, from, size); return 0; }
int cuCtxSynchronize(void) { return fault("ecc") && last() ? 214 : 0; }
int cuGetErrorName(int status, const char **name) { *name = "STAND_IN_ERROR"; return 0; }

int cuLaunchKernel(void *kernel, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
                   unsigned bz, unsigned shared, void *stream, void **arguments, void **extra) {
    if (!kernel || gy * gz * by * bz != 1 || shared || stream || extra) return 1;
    unsigned *values = *(unsigned **)arguments[0];
    if (fault("idle") && last()) return 0;
    for (unsigned i = 0; i < gx * bx; i++) values[i] = values[i] * 3 + i;
    if (fault("bit") && last()) values[gx * bx - 1] ^= 4;
    return 0;
}

#define SAME(hip, cuda) int hip() __attribute__((alias(#cuda)));
SAME(hipGetDeviceCount, cuDeviceGetCount)
SAME(hipDeviceGetName, cuDeviceGetName)
SAME(hipModuleLoadData, cuModuleLoadData)
SAME(hipModuleGetFunction, cuModuleGetFunction)
SAME(hipMalloc, cuMemAlloc_v2)
SAME(hipMemcpy, cuMemcpyHtoD_v2)
SAME(hipModuleLaunchKernel, cuLaunchKernel)
SAME(hipDeviceSynchronize, cuCtxSynchronize)

int hipSetDevice(int device) { current = device; return 0; }
int hipFree(void *address) { free(address); return 0; }
const char *hipGetErrorName(int status) { return "STAND_IN_ERROR"; }
int hiprtcCreateProgram(char **program, const char *source) { *program = strdup(source); return 0; }
int hiprtcCompileProgram(char *program) { return 0; }
int hiprtcGetCodeSize(char *program, size_t *size) { *size = strlen(program) + 1; return 0; }
int hiprtcGetCode(char *program, char *code) { strcpy(code, program); return 0; }
