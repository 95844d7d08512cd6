#include "runtime/wire.h"

#include <errno.h>
#include <string.h>

typedef union {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
} one_descriptor;

socklen_t rp_wire_address(const char *name, struct sockaddr_un *address)
{
    size_t length = strlen(name);
    if (length >= sizeof address->sun_path) return 0;
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    memcpy(address->sun_path, name, length + 1);
    if (*name == '@') address->sun_path[0] = '\0';
    return offsetof(struct sockaddr_un, sun_path) + length;
}

int rp_wire_send(int socket, int kind, int32_t value, const void *body, size_t size, int fd)
{
    rp_note note = {RP_WIRE_VERSION, kind, value};
    struct iovec parts[] = {{&note, sizeof note}, {(void *)body, size}};
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = 2};
    one_descriptor control = {.bytes = {0}};
    if (fd >= 0) {
        control.header =
            (struct cmsghdr){.cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
        memcpy(CMSG_DATA(&control.header), &fd, sizeof fd);
        message.msg_control = &control;
        message.msg_controllen = sizeof control;
    }
    while (sendmsg(socket, &message, MSG_NOSIGNAL) < 0)
        if (errno != EINTR) return -1;
    return 0;
}

ssize_t rp_wire_receive(int socket, void *packet, size_t room, int *fd)
{
    one_descriptor control;
    struct iovec part = {packet, room};
    struct msghdr message = {
        .msg_iov = &part, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control};
    ssize_t length;
    while ((length = recvmsg(socket, &message, MSG_CMSG_CLOEXEC)) < 0 && errno == EINTR) continue;
    *fd = -1;
    if (length > 0 && message.msg_controllen && control.header.cmsg_type == SCM_RIGHTS)
        memcpy(fd, CMSG_DATA(&control.header), sizeof *fd);
    return length;
}
