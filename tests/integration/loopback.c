/* Preloaded into test jobs: torch, JAX and MPI would otherwise listen on every address. */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <sys/syscall.h>
#include <unistd.h>

int bind(int socket, const struct sockaddr *address, socklen_t size) {
    struct sockaddr_in four;
    struct sockaddr_in6 six;
    if (address->sa_family == AF_INET) {
        four = *(const struct sockaddr_in *)address;
        four.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
        address = (const struct sockaddr *)&four;
    } else if (address->sa_family == AF_INET6) {
        six = *(const struct sockaddr_in6 *)address;
        if (!IN6_IS_ADDR_LOOPBACK(&six.sin6_addr))
            inet_pton(AF_INET6, "::ffff:127.0.0.1", &six.sin6_addr);
        address = (const struct sockaddr *)&six;
    }
    return syscall(SYS_bind, socket, address, size);
}
