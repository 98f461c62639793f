/* A network link for Gloo, as the lab's nodes share one loopback: large writes take as long as they
   would at the MB/s in the node's /tmp/link. At 0 they never return. */
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

ssize_t writev(int descriptor, const struct iovec *parts, int count) {
    ssize_t written = syscall(SYS_writev, descriptor, parts, count);
    int speed = 1;
    FILE *file = written > 4096 ? fopen("/tmp/link", "r") : NULL;
    if (file) {
        fscanf(file, "%d", &speed);
        fclose(file);
        while (!speed) pause();
        usleep(written / speed);
    }
    return written;
}
