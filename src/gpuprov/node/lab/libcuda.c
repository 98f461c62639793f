/* The lab's stand-in for libcuda and HIP. It knows gpuprov's own kernels by their text, and does
   their work on the CPU. Its timings are made up. Each line of its file is a GPU:
   BUS UUID CAPABILITY SPEED SEED FAULT NAME */
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { FP32, TENSOR, COPY, HOST, PEER, PATTERN, TRIPLE };
enum { INVALID = 1, NO_DEVICE = 100, NO_CONTEXT = 201, ECC = 214, NOT_FOUND = 500, MISMATCH = 803 };
#define MEMORY (1 << 18)

/* As measured on an H200: each rate, and the spread of single timings. */
static const double rate[] = {65e12, 628e12, 4150e9, 50e9, 335e9};
static const double spread[] = {0.005, 0.009, 0.05, 0.08, 0.08};

struct gpu { char bus[16], uuid[40], fault[32], name[128]; int capability; double speed; unsigned seed; };
struct kernel { int kind, depth; };

static struct gpu gpus[100];
static int count = -1, current = -1;
static double now;

static int has(int device, const char *fault) { return !strcmp(gpus[device].fault, fault); }
static double noise(unsigned *seed) { return (double)rand_r(seed) / RAND_MAX - 0.5; }

/* Healthy GPUs differ from each other by up to 2%, and each timing varies around that. */
static void spend(int kind, double amount) {
    static unsigned chance;
    unsigned own = (gpus[current].seed + kind) * 2654435761u;
    if (!chance) chance = own ^ getpid() ^ time(0);
    now += amount / (rate[kind] * gpus[current].speed * (1 + 0.02 * noise(&own)) * (1 + spread[kind] * noise(&chance)));
}

/* On a node with driver packages, the installed library may not be the loaded module's. */
static int is_mismatched(void) {
    const char *paths[] = {"/usr/local/lib/libcuda.version", "/var/lib/gpu-stand-in/loaded"};
    char versions[2][32];
    for (int i = 0; i < 2; i++) {
        FILE *file = fopen(paths[i], "r");
        int found = file && fscanf(file, "%31s", versions[i]) == 1;
        if (file) fclose(file);
        if (!found) return 0;
    }
    return strcmp(versions[0], versions[1]) != 0;
}

int cuInit(unsigned flags) {
    if (count < 0) {
        const char *path = getenv("GPU_STAND_IN");
        FILE *file = fopen(path ? path : "/var/lib/gpu-stand-in/libcuda", "r");
        for (count = 0; file && count < 100; count++) {
            struct gpu *gpu = &gpus[count];
            if (fscanf(file, "%15s %39s %d %lf %u %31s %127[^\n]", gpu->bus, gpu->uuid, &gpu->capability,
                       &gpu->speed, &gpu->seed, gpu->fault, gpu->name) != 7) break;
        }
        if (file) fclose(file);
    }
    return !count ? NO_DEVICE : has(0, "mismatch") || is_mismatched() ? MISMATCH : 0;
}

int cuDeviceGetCount(int *result) { int status = cuInit(0); *result = count; return status; }
int cuDeviceGet(int *device, int index) { *device = index; return index < count ? 0 : INVALID; }
int cuDeviceGetName(char *text, int size, int device) { snprintf(text, size, "%s", gpus[device].name); return 0; }
int cuDeviceGetPCIBusId(char *text, int size, int device) { snprintf(text, size, "%s", gpus[device].bus); return 0; }
int cuDeviceGetUuid(unsigned char *uuid, int device) {
    for (int i = 0; i < 16; i++) sscanf(gpus[device].uuid + 2 * i, "%2hhx", &uuid[i]);
    return 0;
}
int cuDeviceGetAttribute(int *value, int key, int device) {
    int capability = gpus[device].capability;
    *value = key == 75 ? capability / 10 : key == 76 ? capability % 10 : key == 18 ? has(device, "integrated") : 1;
    return 0;
}
int cuDeviceCanAccessPeer(int *can, int device, int peer) { *can = device != peer; return 0; }
int cuDevicePrimaryCtxRetain(uintptr_t *context, int device) { *context = (1ul << 40) + device; return 0; }
int cuDevicePrimaryCtxRelease(int device) { return 0; }
int cuCtxSetCurrent(uintptr_t context) { current = context & 255; return context >> 40 ? 0 : NO_CONTEXT; }
int cuCtxEnablePeerAccess(uintptr_t context, unsigned flags) { return (context & 255) == current ? INVALID : 0; }
int cuCtxSynchronize(void) { return has(current, "ecc") ? ECC : 0; }
int cuGetErrorName(int status, const char **name) { *name = "STAND_IN_ERROR"; return 0; }

int cuMemGetInfo_v2(size_t *available, size_t *total) { *available = *total = MEMORY; return 0; }
int cuMemAlloc_v2(void **address, size_t size) { *address = calloc(size, 1); return current < 0 ? NO_CONTEXT : 0; }
int cuMemAllocHost_v2(void **address, size_t size) { return cuMemAlloc_v2(address, size); }
int cuMemsetD32_v2(uint32_t *words, unsigned value, size_t size) { while (size--) words[size] = value; return 0; }

static int copy(int kind, const char *fault, char *to, const char *from, size_t size) {
    memcpy(to, from, size);
    if (has(current, fault)) to[size / 2] ^= 1;
    spend(kind, kind == COPY ? 2 * size : size);
    return 0;
}
int cuMemcpyDtoD_v2(void *to, void *from, size_t size) { return copy(COPY, "copy", to, from, size); }
int cuMemcpyHtoD_v2(void *to, void *from, size_t size) { return copy(HOST, "host-copy", to, from, size); }
int cuMemcpyDtoH_v2(void *to, void *from, size_t size) { return copy(HOST, "", to, from, size); }
int cuMemcpyPeer(void *to, uintptr_t peer, void *from, uintptr_t own, size_t size) {
    while (has(current, "peer-hang")) pause();
    return (own & 255) != current || (peer & 255) == current ? INVALID : copy(PEER, "peer-copy", to, from, size);
}

int cuEventCreate(double **event, unsigned flags) { *event = malloc(sizeof now); return 0; }
int cuEventRecord(double *event, void *stream) { *event = now; return 0; }
int cuEventSynchronize(double *event) { return cuCtxSynchronize(); }
int cuEventElapsedTime(float *milliseconds, double *start, double *end) { *milliseconds = 1e3 * (*end - *start); return 0; }

int cuModuleLoadData(void **module, const char *image) { *module = strdup(image); return current < 0 ? NO_CONTEXT : 0; }
int cuModuleGetFunction(struct kernel **function, char *module, const char *name) {
    struct kernel *kernel = *function = calloc(1, sizeof **function);
    char *product = strstr(module, "mma.sync.aligned.");
    kernel->depth = product ? atoi(strchr(product, 'k') + 1) : strcmp(name, "tensor") ? 0 : 16;
    kernel->kind = !strcmp(name, "pattern") ? PATTERN : !strcmp(name, "triple") ? TRIPLE : kernel->depth ? TENSOR : FP32;
    return strstr(module, name) ? 0 : NOT_FOUND;
}

static float half(unsigned bits) {
    float size = bits & 0x7fff ? ldexpf(1024 + (bits & 1023), (bits >> 10 & 31) - 25) : 0;
    return bits & 0x8000 ? -size : size;
}

static float sum_of_chains(int depth, unsigned rounds, float factor, unsigned halves) {
    static struct { int depth; unsigned rounds, halves; float factor, sum; } known[256];
    static int known_count;
    for (int i = 0; i < known_count; i++)
        if (known[i].depth == depth && known[i].rounds == rounds && known[i].factor == factor && known[i].halves == halves)
            return known[i].sum;
    float c[32], sum = 0, low = half(halves), high = half(halves >> 16);
    float gain = depth / 2 * (low * low + high * high);
    for (int i = 0; i < 32; i++) c[i] = i;
    if (depth) for (unsigned n = 0; n < rounds; n++) for (int i = 0; i < 32; i++) c[i] += gain;
    else for (unsigned n = 0; n < 16 * rounds; n++) for (int i = 0; i < 8; i++) c[i] = fmaf(c[i], factor, i + 1);
    for (int i = 0; i < (depth ? 32 : 8); i++) sum += c[i];
    if (known_count < 256) known[known_count++] = (__typeof__(known[0])){depth, rounds, halves, factor, sum};
    return sum;
}

static void compute(struct kernel *kernel, unsigned threads, float *out, unsigned rounds, float factor, unsigned halves) {
    float sum = sum_of_chains(kernel->depth, rounds, factor, halves);
    int is_timed = rounds > 100, has_ones = factor == 1 && halves == 0x3c003c00;
    if (has(current, "every-thread") && !has_ones) sum = nextafterf(sum, 0);
    if (has(current, "when-timed") && is_timed && !has_ones) sum = nextafterf(sum, 0);
    for (unsigned i = 0; i < threads; i++) out[i] = sum;
    if (has(current, "corrupt") && !has_ones) out[threads - 5] = nextafterf(sum, 0);
    spend(kernel->kind, (double)threads * rounds * (kernel->depth ? 64 * kernel->depth : 256));
    if (is_timed) usleep(10000);
}

static void pattern(uint32_t *base, uint64_t words, uint32_t seed, uint32_t *errors) {
    if (errors && has(current, "memory") && words > MEMORY / 8) base[words - 5] ^= 1 << 17;
    for (uint64_t i = 0; i < words; i++) {
        uint32_t want = (uint32_t)i * 2654435761u ^ seed;
        if (errors) *errors += base[i] != want;
        else base[i] = want;
    }
}

#define ARGUMENT(type, index) (*(type *)arguments[index])
int cuLaunchKernel(struct kernel *kernel, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
                   unsigned bz, unsigned shared, void *stream, void **arguments, void **extra) {
    if (!kernel || gy * gz * by * bz != 1 || shared || stream || extra) return INVALID;
    while (has(current, "hang")) pause();
    if (has(current, "crash")) abort();
    if (has(current, "idle")) return 0;
    void *out = ARGUMENT(void *, 0);
    if (kernel->kind == PATTERN) {
        pattern(out, ARGUMENT(uint64_t, 1), ARGUMENT(uint32_t, 2), ARGUMENT(uint32_t *, 3));
    } else if (kernel->kind == TRIPLE) {
        unsigned *values = out;
        for (unsigned i = 0; i < gx * bx; i++) values[i] = values[i] * 3 + i;
        if (has(current, "corrupt")) values[gx * bx - 1] ^= 4;
    } else {
        compute(kernel, gx * bx, out, ARGUMENT(unsigned, 1), ARGUMENT(float, 2), ARGUMENT(unsigned, 3));
    }
    return 0;
}

#define SAME(hip, cuda) __typeof__(cuda) hip __attribute__((alias(#cuda)));
SAME(hipGetDeviceCount, cuDeviceGetCount) SAME(hipDeviceGetName, cuDeviceGetName)
SAME(hipDeviceGetPCIBusId, cuDeviceGetPCIBusId) SAME(hipDeviceGetUuid, cuDeviceGetUuid)
SAME(hipDeviceCanAccessPeer, cuDeviceCanAccessPeer)
SAME(hipDeviceEnablePeerAccess, cuCtxEnablePeerAccess) SAME(hipDeviceSynchronize, cuCtxSynchronize)
SAME(hipMemGetInfo, cuMemGetInfo_v2) SAME(hipMalloc, cuMemAlloc_v2) SAME(hipMemAllocHost, cuMemAllocHost_v2)
SAME(hipMemsetD32, cuMemsetD32_v2) SAME(hipMemcpy, cuMemcpyDtoH_v2) SAME(hipMemcpyDtoD, cuMemcpyDtoD_v2)
SAME(hipMemcpyHtoD, cuMemcpyHtoD_v2) SAME(hipMemcpyDtoH, cuMemcpyDtoH_v2) SAME(hipMemcpyPeer, cuMemcpyPeer)
SAME(hipEventCreateWithFlags, cuEventCreate) SAME(hipEventRecord, cuEventRecord)
SAME(hipEventSynchronize, cuEventSynchronize) SAME(hipEventElapsedTime, cuEventElapsedTime)
SAME(hipModuleLoadData, cuModuleLoadData) SAME(hipModuleGetFunction, cuModuleGetFunction)
SAME(hipModuleLaunchKernel, cuLaunchKernel)

int hipDeviceGetAttribute(int *value, int key, int device) { *value = key == 63; return 0; }
int hipSetDevice(int device) { current = device; return cuInit(0); }
int hipFree(void *address) { free(address); return 0; }
const char *hipGetErrorName(int status) { return "STAND_IN_ERROR"; }
int hiprtcCreateProgram(char **program, const char *source) { *program = strdup(source); return 0; }
int hiprtcCompileProgram(char *program) { return 0; }
int hiprtcGetCodeSize(char *program, size_t *size) { *size = strlen(program) + 1; return 0; }
int hiprtcGetCode(char *program, char *code) { strcpy(code, program); return 0; }
