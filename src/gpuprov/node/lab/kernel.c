/* The lab's stand-in for what some filesystems, and a cgroup around a job, make the kernel answer.
 * /etc/ld.so.preload puts it into every dynamically linked program of a node, even under `env -i`.
 * lab/kernel.py writes the file that it reads. */
#define _GNU_SOURCE
#undef _FORTIFY_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define REAL(name) ({ static void *found; (__typeof__(name) *)(found ?: (found = dlsym(RTLD_NEXT, #name))); })
#define FIRST_RENDER_NODE 128

static int lock_error, link_error, hides_inodes, constrains_devices;
static long free_inodes;
static char folders[8192]; /* Each ends in a slash, and colons part them. */

__attribute__((constructor)) static void read_settings(void) {
    int before = errno;
    FILE *file = fopen("/var/lib/kernel-stand-in", "re");
    if (file) {
        fscanf(file, "%d %d %d %ld %d %8191[^\n]", &lock_error, &link_error, &hides_inodes,
               &free_inodes, &constrains_devices, folders);
        fclose(file);
    }
    errno = before;
}

static int fail(int error) {
    errno = error;
    return -1;
}

/* The real path of `name` under a descriptor, as the *at calls take them. Empty if there is none. */
static char *resolve(int at, const char *name, char path[PATH_MAX]) {
    char given[PATH_MAX + 32];
    int before = errno;
    if (at == AT_FDCWD || *name == '/')
        snprintf(given, sizeof given, "%s", name);
    else
        snprintf(given, sizeof given, "/proc/self/fd/%d%s%s", at, *name ? "/" : "", name);
    /* A file that is open may have been deleted, and then only readlink still knows its place. */
    ssize_t length = *name ? -1 : readlink(given, path, PATH_MAX - 1);
    if (length >= 0)
        path[length] = 0;
    else if (!realpath(given, path))
        *path = 0;
    errno = before;
    return path;
}

static int is_affected(int at, const char *name) {
    char path[PATH_MAX + 1];
    strcat(resolve(at, name, path), "/");
    for (const char *folder = folders; *folder; folder += strspn(folder, ":")) {
        size_t length = strcspn(folder, ":");
        if (!strncmp(path, folder, length)) return 1;
        folder += length;
    }
    return 0;
}

/* Locks */

static int refuses_locks(int file) { return lock_error && is_affected(file, ""); }

static int is_lock(int command) {
    return command == F_GETLK || command == F_SETLK || command == F_SETLKW ||
           command == F_OFD_GETLK || command == F_OFD_SETLK || command == F_OFD_SETLKW;
}

int flock(int file, int how) { return refuses_locks(file) ? fail(lock_error) : REAL(flock)(file, how); }

#define LOCKS(lockf, fcntl)                                                                \
    int lockf(int file, int command, off_t length) {                                       \
        return refuses_locks(file) ? fail(lock_error) : REAL(lockf)(file, command, length); \
    }                                                                                      \
    int fcntl(int file, int command, ...) {                                                \
        va_list rest;                                                                      \
        va_start(rest, command);                                                           \
        void *argument = va_arg(rest, void *);                                             \
        va_end(rest);                                                                      \
        if (is_lock(command) && refuses_locks(file)) return fail(lock_error);              \
        return REAL(fcntl)(file, command, argument);                                       \
    }
LOCKS(lockf, fcntl)
LOCKS(lockf64, fcntl64)

/* Hard links */

static char *folder_of(int at, const char *name, char path[PATH_MAX]) {
    char copy[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", name);
    return resolve(at, dirname(copy), path);
}

int linkat(int old_at, const char *old, int new_at, const char *new, int flags) {
    char from[PATH_MAX], to[PATH_MAX];
    if (link_error && is_affected(AT_FDCWD, folder_of(new_at, new, to)) &&
        *folder_of(old_at, old, from) && strcmp(from, to))
        return fail(link_error);
    return REAL(linkat)(old_at, old, new_at, new, flags);
}

int link(const char *old, const char *new) { return linkat(AT_FDCWD, old, AT_FDCWD, new, 0); }

/* Inodes. CephFS gives its number of objects as the total. */

#define INODES(call, Place, Answer, at, name, available)           \
    int call(Place place, struct Answer *answer) {                 \
        int status = REAL(call)(place, answer);                    \
        if (!status && hides_inodes && is_affected(at, name)) {    \
            answer->f_files = free_inodes ? 4242 : 0;              \
            answer->f_ffree = free_inodes;                         \
            answer->available = free_inodes;                       \
        }                                                          \
        return status;                                             \
    }
#define BY_PATH_AND_FILE(call, available)                        \
    INODES(call, const char *, call, AT_FDCWD, place, available) \
    INODES(f##call, int, call, place, "", available)
BY_PATH_AND_FILE(statfs, f_ffree)
BY_PATH_AND_FILE(statfs64, f_ffree)
BY_PATH_AND_FILE(statvfs, f_favail)
BY_PATH_AND_FILE(statvfs64, f_favail)

/* Devices */

/* Whether a process is a job's, and if so which GPUs Slurm gave it, as ",0,2,". */
static int read_job(int process, char gpus[256]) {
    char path[64], *entry = NULL;
    size_t size;
    int is_job = 0, is_step = 0;
    snprintf(path, sizeof path, "/proc/%d/environ", process);
    FILE *file = fopen(path, "re");
    while (file && getdelim(&entry, &size, 0, file) > 0) {
        char list[250];
        is_job |= !strncmp(entry, "SLURM_JOB_ID=", 13);
        int of_step = sscanf(entry, "SLURM_STEP_GPUS=%249s", list) == 1;
        if (of_step || (!is_step && sscanf(entry, "SLURM_JOB_GPUS=%249s", list) == 1))
            sprintf(gpus, ",%s,", list);
        is_step |= of_step;
    }
    free(entry);
    if (file) fclose(file);
    return is_job;
}

static int parent_of(int process) {
    char path[64], line[256];
    int parent = 0;
    snprintf(path, sizeof path, "/proc/%d/status", process);
    FILE *file = fopen(path, "re");
    while (file && fgets(line, sizeof line, file) && sscanf(line, "PPid: %d", &parent) != 1) {}
    if (file) fclose(file);
    return parent;
}

/* No process leaves its cgroup by dropping Slurm's variables, so its ancestors count too. */
static int is_hidden(int gpu) {
    char gpus[256] = "", wanted[16];
    int before = errno, process = getpid();
    while (process && !read_job(process, gpus)) process = parent_of(process);
    errno = before;
    sprintf(wanted, ",%d,", gpu);
    return process && !strstr(gpus, wanted);
}

/* Asked first, since the sandbox of sshd kills a process that calls readlink. */
static int is_regular(int file) {
    struct stat status;
    int before = errno, found = !fstat(file, &status) && S_ISREG(status.st_mode);
    errno = before;
    return found;
}

/* As in KFD, the file opens and then cannot be read. Node 0 of the topology is the CPU. */
ssize_t read(int file, void *buffer, size_t size) {
    char path[PATH_MAX];
    int node;
    if (constrains_devices && is_regular(file) &&
        sscanf(resolve(file, "", path), "/sys/class/kfd/kfd/topology/nodes/%d/", &node) == 1 &&
        node && is_hidden(node - 1))
        return fail(EPERM);
    return REAL(read)(file, buffer, size);
}

static int is_closed(const char *path, int mode) {
    int minor;
    return constrains_devices && mode != F_OK && sscanf(path, "/dev/dri/renderD%d", &minor) == 1 &&
           is_hidden(minor - FIRST_RENDER_NODE);
}

int faccessat(int at, const char *path, int mode, int flags) {
    return is_closed(path, mode) ? fail(EPERM) : REAL(faccessat)(at, path, mode, flags);
}

int access(const char *path, int mode) {
    return is_closed(path, mode) ? fail(EPERM) : REAL(access)(path, mode);
}
