#include "transport/verbs/devices.h"

#include "transport/verbs/deputy.h"
#include "transport/verbs/monitor.h"
#include "util/params.h"
#include "util/text.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum { MOST_RECEIVES = 256, FEWEST_RECEIVES = 32, INLINE_WISH = 512 };

struct rp_devices rp_devices;

static void *pin(void *device, uintptr_t start, size_t size, unsigned rights)
{
    const rp_device *its = device;
    return size > its->limits.max_mr_size ? (errno = E2BIG, NULL)
                                          : ibv_reg_mr(its->domain, (void *)start, size, rights);
}

static void unpin(void *handle) { ibv_dereg_mr(handle); }

static void invalidate(uintptr_t start, uintptr_t end)
{
    for (int i = 0; i < rp_devices.device_count; i++) rp_cache_invalidate(&rp_devices.devices[i].cache, start, end);
}

rp_region *rp_device_pin(rp_device *device, const void *memory, size_t size, unsigned rights)
{
    rp_monitor_collect(invalidate);
    return rp_cache_get(&device->cache, memory, size, rights);
}

void rp_devices_tidy(void)
{
    if (rp_monitor_has_news()) rp_monitor_collect(invalidate);
}

void rp_device_refill(rp_device *device)
{
    struct ibv_sge buffers[RP_RECEIVE_BATCH];
    struct ibv_recv_wr requests[RP_RECEIVE_BATCH], *first = NULL, *refused;
    for (int i = 0; i < device->emptied_count; first = &requests[i++]) {
        uint64_t index = device->emptied[i];
        buffers[i] =
            (struct ibv_sge){(uintptr_t)rp_device_buffer(device, index), RP_PACKET_LIMIT, device->buffers->lkey};
        requests[i] = (struct ibv_recv_wr){index << RP_WORK_KIND_BITS, first, &buffers[i], 1};
    }
    if (first) ibv_post_srq_recv(device->receives, first, &refused);
    device->emptied_count = 0;
}

void rp_device_offer(rp_device *device, int index)
{
    device->emptied[device->emptied_count++] = index;
    if (device->emptied_count == RP_RECEIVE_BATCH) rp_device_refill(device);
}

unsigned rp_devices_survey(void)
{
    unsigned up = 0;
    for (int i = 0; i < rp_devices.rail_count; i++) {
        rp_rail *rail = &rp_devices.rails[i];
        rp_port_query(rail->device->context, rail->number, &rail->port, &rail->gid_index);
        up |= (unsigned)rail->port.up << i;
    }
    return up;
}

static size_t memlock_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_MEMLOCK, &limit)) return 0;
    setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    return limit.rlim_max;
}

/* A child must not get these pages, or the device could be left writing to its copy. */
static int make_buffers(rp_device *device, size_t allowance)
{
    int affordable = (int)RP_MIN(allowance / 2 / RP_PACKET_LIMIT, RP_SEND_BUFFERS + MOST_RECEIVES) - RP_SEND_BUFFERS;
    device->receive_count = RP_MIN(RP_MAX(affordable, FEWEST_RECEIVES), device->limits.max_srq_wr);
    size_t size = (size_t)(RP_SEND_BUFFERS + device->receive_count) * RP_PACKET_LIMIT;
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) return -1;
    madvise(memory, size, MADV_DONTFORK);
    if ((device->buffers = ibv_reg_mr(device->domain, memory, size, IBV_ACCESS_LOCAL_WRITE))) return 0;
    int error = errno;
    munmap(memory, size);
    return errno = error, -1;
}

static int equip(rp_device *device, size_t allowance, const rp_site *site)
{
    static const rp_cache_ops cache_ops = {pin, unpin, rp_monitor_watch};
    const struct ibv_device_attr *limits = &device->limits;
    if (!(device->domain = ibv_alloc_pd(device->context)) || make_buffers(device, allowance)) return -1;
    int lanes = RP_MIN(limits->max_qp / site->local_count, (limits->max_cqe - device->receive_count) / RP_LANE_DEPTH);
    rp_devices.pair_limit = RP_MAX(RP_MIN(rp_devices.pair_limit, lanes / limits->phys_port_cnt), 1);
    int entries = device->receive_count + rp_devices.pair_limit * limits->phys_port_cnt * RP_LANE_DEPTH;
    struct ibv_srq_init_attr queue = {.attr = {.max_wr = device->receive_count, .max_sge = 1}};
    if (!(device->alarms = ibv_create_comp_channel(device->context)) ||
        fcntl(device->alarms->fd, F_SETFL, O_NONBLOCK) ||
        !(device->completions = ibv_create_cq(device->context, entries, NULL, device->alarms, 0)) ||
        (errno = ibv_req_notify_cq(device->completions, true)) ||
        !(device->receives = ibv_create_srq(device->domain, &queue)))
        return -1;
    for (int i = 0; i < device->receive_count; i++) rp_device_offer(device, RP_SEND_BUFFERS + i);
    size_t memory = (size_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    size_t wish =
        rp_params.btl_openib_cache_limit ? (size_t)rp_params.btl_openib_cache_limit : memory / 4 / site->local_count;
    device->inline_limit = INLINE_WISH;
    device->cache =
        (rp_cache){.ops = &cache_ops, device, RP_MIN(wish, allowance - RP_MIN(allowance, device->buffers->length))};
    return 0;
}

static void close_device(rp_device *device)
{
    rp_cache_clear(&device->cache);
    if (device->receives) ibv_destroy_srq(device->receives);
    if (device->completions) ibv_destroy_cq(device->completions);
    if (device->alarms) ibv_destroy_comp_channel(device->alarms);
    if (device->buffers) {
        struct ibv_mr buffers = *device->buffers;
        ibv_dereg_mr(device->buffers);
        munmap(buffers.addr, buffers.length);
    }
    if (device->domain) ibv_dealloc_pd(device->domain);
    ibv_close_device(device->context);
    *device = (rp_device){0};
}

void rp_devices_close(void)
{
    rp_monitor_close();
    rp_deputy_stop();
    for (int i = 0; i < rp_devices.device_count; i++) close_device(&rp_devices.devices[i]);
    for (int i = 0; i < rp_devices.rail_count; i++) free(rp_devices.rails[i].name);
    rp_devices = (struct rp_devices){0};
}

static void forget_in_child(void)
{
    for (const rp_device *device = rp_devices.devices; device < rp_devices.devices + rp_devices.device_count; device++)
        close(device->context->cmd_fd), close(device->context->async_fd), close(device->alarms->fd);
    rp_devices.device_count = 0;
}

static void note(rp_why *why, const char *name, const char *trouble)
{
    rp_explain(why, "%s%s %s; ", why->text, name, trouble);
}

/* Takes the ports that are up, or else those that are down and may come back. */
static void take_ports(struct ibv_device *found, bool up, bool any, rp_why *why)
{
    const char *name = ibv_get_device_name(found);
    rp_device *device = rp_devices.devices, *end = device + rp_devices.device_count;
    while (device < end && device->context->device != found) device++;
    if (rp_devices.rail_count == RP_RAILS || found->transport_type != IBV_TRANSPORT_IB) return;
    if (device == end && !(device->context = ibv_open_device(found)))
        return up ? note(why, name, "cannot be opened") : (void)0;
    int before = rp_devices.rail_count;
    bool able = !ibv_query_device(device->context, &device->limits) && device->limits.max_srq &&
                device->limits.max_qp_rd_atom && device->limits.max_qp_wr >= RP_LANE_DEPTH;
    if (!able && up) note(why, name, "lacks shared receive queues or RDMA reads");
    for (int number = 1; able && number <= device->limits.phys_port_cnt && rp_devices.rail_count < RP_RAILS; number++) {
        rp_rail rail = {device, number, .name = rp_format("%s:%d", name, number)};
        bool allowed = rp_port_is_allowed(name, number, any), known = false;
        for (int i = 0; i < rp_devices.rail_count; i++) known |= !strcmp(rp_devices.rails[i].name, rail.name);
        if (allowed && !known) rp_port_query(device->context, number, &rail.port, &rail.gid_index);
        if (up && !rail.port.up)
            note(why, rail.name,
                 allowed ? "is down or has no address" : "is left out by btl_openib_if_include or _exclude");
        if (allowed && !known && (rail.port.up || !up)) rp_devices.rails[rp_devices.rail_count++] = rail;
        else free(rail.name);
    }
    if (device == end && rp_devices.rail_count == before) close_device(device);
    else if (device == end) rp_devices.device_count++;
}

static int nearness(struct ibv_device *device, const char *nearest)
{
    int place = rp_word_index(nearest, ibv_get_device_name(device));
    return place < 0 ? INT32_MAX : place;
}

static int nearest_first(const void *a, const void *b, void *nearest)
{
    struct ibv_device *first = *(struct ibv_device *const *)a, *second = *(struct ibv_device *const *)b;
    int order = rp_compare_ints(&(int){nearness(first, nearest)}, &(int){nearness(second, nearest)});
    return order ? order : strverscmp(ibv_get_device_name(first), ibv_get_device_name(second));
}

/* A list of devices that a job brings along from other hosts may name none of this one's. */
static bool list_is_outdated(struct ibv_device **list, const rp_site *site)
{
    for (; *list; list++)
        if (strstr(rp_params.btl_openib_if_include, ibv_get_device_name(*list))) return false;
    return site->epoch > 1;
}

static int find_rails(const rp_site *site, rp_why *why)
{
    int count = 0;
    struct ibv_device **list = ibv_get_device_list(&count);
    *why->text = '\0';
    if (!list) return -1;
    qsort_r(list, count, sizeof(struct ibv_device *), nearest_first, (void *)site->nearest_devices);
    for (int i = 0; i < count; i++) take_ports(list[i], true, list_is_outdated(list, site), why);
    for (int i = 0; i < count && rp_devices.rail_count; i++)
        take_ports(list[i], false, list_is_outdated(list, site), why);
    ibv_free_device_list(list);
    return rp_devices.rail_count ? 0 : count ? rp_fail(why, "%ssee ibv_devinfo", why->text) : -1;
}

__attribute__((constructor)) static void prepare_for_forks(void) { pthread_atfork(NULL, NULL, forget_in_child); }

int rp_devices_open(const rp_site *site, rp_why *why)
{
    if (find_rails(site, why)) return -1;
    size_t memlock = memlock_limit();
    rp_devices.pair_limit = (int)RP_MIN(rp_params.btl_openib_max_pairs, site->size);
    for (rp_device *device = rp_devices.devices; device < rp_devices.devices + rp_devices.device_count; device++) {
        if (!equip(device, memlock / rp_devices.device_count, site)) continue;
        rp_explain(why, "%s cannot be set up: %m", ibv_get_device_name(device->context->device));
        if (memlock != RLIM_INFINITY && (errno == ENOMEM || errno == EPERM))
            rp_explain(why,
                       "%s; the limit on locked memory is %zu KiB, so raise it (ulimit -l, or memlock in "
                       "/etc/security/limits.conf) to 8192 or better unlimited",
                       why->text, memlock >> 10);
        return rp_devices_close(), -1;
    }
    rp_monitor_open();
    if (site->epoch > 1) rp_deputy_start();
    return 0;
}
