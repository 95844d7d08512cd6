/* Usage: device_state [managed | ipc-event | connection | kernel | huge | child | fork]
 *
 * Counts in device memory and in host memory until the file "stop" exists, and requires that the two agree. It uses no
 * MPI. The argument adds a resource, which is released when the file "release" exists, or a child process. */
#include "driver.h"

#include <netinet/in.h>
#include <stdbool.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { DATA_SIZE = 4 << 20 };

static void open_connection(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int listener = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0);
    REQUIRE(listener >= 0 && client >= 0);
    REQUIRE(bind(listener, (struct sockaddr *)&address, sizeof address) == 0 && listen(listener, 1) == 0);
    REQUIRE(getsockname(listener, (struct sockaddr *)&address, &(socklen_t){sizeof address}) == 0);
    REQUIRE(connect(client, (struct sockaddr *)&address, sizeof address) == 0);
}

static void *acquire_resource(const char *kind)
{
    void *memory = NULL;
    if (strcmp(kind, "ipc-event") == 0) CALL_DRIVER(cuEventCreate, &(void *){NULL}, 6U);
    if (strcmp(kind, "managed") == 0) CALL_DRIVER(cuMemAllocManaged, &memory, (size_t)4096, 1U);
    if (strcmp(kind, "huge") == 0) memory = allocate_on_device((size_t)4 << 40);
    if (strcmp(kind, "kernel") == 0) ((void (*)(int))find_driver_function("double_set_endless_kernel"))(true);
    if (strcmp(kind, "connection") == 0) open_connection();
    if (strcmp(kind, "fork") == 0 && fork() == 0) {
        while (access("release", F_OK) != 0) usleep(1000);
        _exit(0);
    }
    return memory;
}

static void release_resource(const char *kind, void *memory)
{
    int child_status;
    if (memory) CALL_DRIVER(cuMemFree_v2, memory);
    if (strcmp(kind, "kernel") == 0) ((void (*)(int))find_driver_function("double_set_endless_kernel"))(false);
    if (strcmp(kind, "fork") == 0) REQUIRE(wait(&child_status) > 0 && child_status == 0);
    puts("released");
}

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    const char *kind = argc > 1 ? argv[1] : "";
    pid_t child = strcmp(kind, "child") == 0 ? fork() : -1;
    open_gpu();
    char *data = allocate_on_device(DATA_SIZE);
    void *resource = acquire_resource(kind);
    long count = 0, *device_count = (long *)(data + DATA_SIZE) - 1;
    copy_memory(device_count, &count, sizeof count);
    puts("ready");
    for (bool is_released = false; access("stop", F_OK) != 0; usleep(1000)) {
        long value;
        copy_memory(&value, device_count, sizeof value);
        REQUIRE(value == count);
        count++;
        copy_memory(device_count, &count, sizeof count);
        if (is_released || access("release", F_OK) != 0) continue;
        release_resource(kind, resource);
        is_released = true;
    }
    int child_status = 0;
    if (child > 0) waitpid(child, &child_status, 0);
    unsigned char uuid[16];
    CALL_DRIVER(cuDeviceGetUuid, uuid, 0);
    printf("finished on GPU %d\n", uuid[0]);
    return child_status != 0;
}
