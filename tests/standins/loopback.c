// Preloaded, this keeps a server that has no setting for its address on this machine.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <dlfcn.h>
#include <errno.h>
#include <string.h>

typedef int (*call)(int, const struct sockaddr *, socklen_t);

static int on_loopback(const char *name, int socket, const struct sockaddr *to, socklen_t size) {
    struct sockaddr_storage copy;
    memcpy(&copy, to, size);
    int is_local = 1;
    if (to->sa_family == AF_INET) {
        in_addr_t *address = &((struct sockaddr_in *)&copy)->sin_addr.s_addr;
        if (*address == INADDR_ANY) *address = htonl(INADDR_LOOPBACK);
        is_local = ntohl(*address) >> 24 == 127;
    } else if (to->sa_family == AF_INET6) {
        struct in6_addr *address = &((struct sockaddr_in6 *)&copy)->sin6_addr;
        if (IN6_IS_ADDR_UNSPECIFIED(address)) inet_pton(AF_INET6, "::ffff:127.0.0.1", address);
        is_local = IN6_IS_ADDR_LOOPBACK(address) ||
                   (IN6_IS_ADDR_V4MAPPED(address) && address->s6_addr[12] == 127);
    }
    if (!is_local) return errno = ENETUNREACH, -1;
    return ((call)dlsym(RTLD_NEXT, name))(socket, (struct sockaddr *)&copy, size);
}

int bind(int socket, const struct sockaddr *to, socklen_t size) {
    return on_loopback("bind", socket, to, size);
}

int connect(int socket, const struct sockaddr *to, socklen_t size) {
    return on_loopback("connect", socket, to, size);
}
