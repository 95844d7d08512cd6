#include "runtime/node/binding.h"

#include "runtime/node/node.h"
#include "util/file.h"
#include "util/memory.h"
#include "util/params.h"
#include "util/text.h"

#include <hwloc.h>
#include <hwloc/linux.h>
#include <string.h>
#include <unistd.h>

static hwloc_topology_t topology;
static hwloc_bitmap_t *places; /* by seat; NULL for a rank that is not bound */
static int place_count;
static hwloc_bitmap_t near_device; /* for --map-by dist */

/* hwloc's plugins and its tour of every processor would cost more than all the rest of a launch. */
static int load_quickly(void)
{
    bool set_here = !getenv("HWLOC_PLUGINS_PATH");
    if (set_here) setenv("HWLOC_PLUGINS_PATH", "", true);
    int failed = hwloc_topology_init(&topology);
    if (set_here) unsetenv("HWLOC_PLUGINS_PATH");
    if (failed) return -1;
    hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
    return hwloc_topology_load(topology);
}

int rp_binding_open(rp_why *why)
{
    if (load_quickly()) return rp_fail(why, "hwloc cannot describe this host: %m");
    hwloc_bitmap_t given = hwloc_bitmap_alloc();
    if (hwloc_topology_is_thissystem(topology) && !hwloc_get_cpubind(topology, given, HWLOC_CPUBIND_THREAD))
        hwloc_topology_restrict(topology, given, HWLOC_RESTRICT_FLAG_REMOVE_CPULESS);
    hwloc_bitmap_free(given);
    return 0;
}

/* The depth of the objects with this name, or of the next larger ones that this host has. */
static int depth_of(const char *name)
{
    static const hwloc_obj_type_t types[] = {HWLOC_OBJ_PU,      HWLOC_OBJ_CORE,    HWLOC_OBJ_L1CACHE,
                                             HWLOC_OBJ_L2CACHE, HWLOC_OBJ_L3CACHE, HWLOC_OBJ_NUMANODE,
                                             HWLOC_OBJ_PACKAGE, HWLOC_OBJ_PACKAGE};
    int index = rp_word_index("hwthread,core,l1cache,l2cache,l3cache,numa,socket,package", name);
    hwloc_obj_type_t type = index < 0 ? HWLOC_OBJ_CORE : types[index];
    if (type == HWLOC_OBJ_NUMANODE)
        return hwloc_get_memory_parents_depth(topology) >= 0 ? hwloc_get_memory_parents_depth(topology) : 0;
    return type == HWLOC_OBJ_CORE ? hwloc_get_type_or_below_depth(topology, type)
                                  : hwloc_get_type_or_above_depth(topology, type);
}

static int count_at(int depth) { return (int)hwloc_get_nbobjs_by_depth(topology, depth); }

int rp_binding_cores(void) { return count_at(depth_of("core")); }
int rp_binding_threads(void) { return count_at(depth_of("hwthread")); }

static void add_enclosing(hwloc_bitmap_t set, hwloc_obj_t object, int depth)
{
    while (object->depth > depth) object = object->parent;
    hwloc_bitmap_or(set, set, object->cpuset);
}

/* Ranks are dealt in turn to the objects at depth `spread`, take `width` units each there, and are then bound to
 * the objects at depth `bound` that hold those units. */
static hwloc_bitmap_t place(int seat, int spread, int unit, int width, int bound)
{
    if (spread >= unit) spread = 0;
    hwloc_const_cpuset_t region = hwloc_get_obj_by_depth(topology, spread, seat % count_at(spread))->cpuset;
    int units = (int)hwloc_get_nbobjs_inside_cpuset_by_depth(topology, region, unit),
        first = seat / count_at(spread) * width;
    hwloc_bitmap_t set = hwloc_bitmap_alloc();
    for (int i = 0; i < width; i++) {
        add_enclosing(set, hwloc_get_obj_inside_cpuset_by_depth(topology, region, unit, (first + i) % units), bound);
    }
    return set;
}

#define DEVICES "/sys/class/infiniband"

/* The processors next to a device, to be freed. A device that does not say is next to none. */
static hwloc_bitmap_t locality_of(const char *device)
{
    RP_AUTO char *path = rp_format(DEVICES "/%s/device/local_cpus", device);
    hwloc_bitmap_t set = hwloc_bitmap_alloc();
    if (hwloc_linux_read_path_as_cpumask(path, set)) hwloc_bitmap_zero(set);
    return set;
}

/* Ranks take turns at coming first among the devices that are equally near. */
char *rp_binding_nearest_devices(int seat)
{
    RP_AUTO char **names = rp_list_directory(DEVICES);
    size_t count = 0;
    for (char **name = names; name && *name; name++) {
        hwloc_bitmap_t near = locality_of(*name);
        if (hwloc_bitmap_intersects(near, places[seat] ? places[seat] : hwloc_topology_get_topology_cpuset(topology)))
            names[count++] = *name;
        hwloc_bitmap_free(near);
    }
    rp_why list = {.text = ""};
    for (size_t i = 0; i < count; i++) rp_explain(&list, "%s%s%s", list.text, i ? "," : "", names[(seat + i) % count]);
    return rp_strdup(list.text);
}

/* For --map-by dist: the units next to the device come first, and then the others. */
static hwloc_bitmap_t place_near(hwloc_const_bitmap_t near, int seat, int unit, int width, int bound)
{
    hwloc_bitmap_t set = hwloc_bitmap_alloc();
    for (int i = 0; i < width; i++) {
        int skipped = (seat * width + i) % count_at(unit);
        for (int each = 0; each < 2 * count_at(unit); each++) {
            hwloc_obj_t object = hwloc_get_obj_by_depth(topology, unit, each % count_at(unit));
            if (hwloc_bitmap_intersects(object->cpuset, near) == (each < count_at(unit)) && !skipped--)
                add_enclosing(set, object, bound);
        }
    }
    return set;
}

/* The device that the user named, or else the first. */
static hwloc_bitmap_t find_device(const char *name, rp_why *why)
{
    RP_AUTO char **names = rp_list_directory(DEVICES);
    for (char **each = names; each && *each; each++)
        if (!*name || !strcasecmp(*each, name)) return locality_of(*each);
    rp_explain(why, "--map-by dist finds no RDMA device %s; ompi_info lists them", *name ? name : "at all");
    return NULL;
}

static bool is_threaded(void)
{
    const char *threads = getenv("OMP_NUM_THREADS");
    return threads && strtol(threads, NULL, 10) > 1;
}

int rp_binding_aim(rp_why *why)
{
    const rp_json *policy = rp_json_field(rp_node.launch, "policy");
    if (strcmp(rp_json_text(policy, "spread"), "dist") != 0) return 0;
    return (near_device = find_device(rp_json_text(policy, "device"), why)) ? 0 : -1;
}

void rp_binding_plan(void)
{
    const rp_json *policy = rp_json_field(rp_node.launch, "policy");
    const char *spread = rp_json_text(policy, "spread"), *bound = rp_params.hwloc_base_binding_policy;
    int width = (int)rp_json_int(policy, "width");
    const char *unit = rp_json_int(policy, "hwthreads") || !strcmp(bound, "hwthread") || !strcmp(spread, "hwthread")
                           ? "hwthread"
                           : "core";
    while (place_count) hwloc_bitmap_free(places[--place_count]);
    free(places);
    places = rp_zalloc((place_count = rp_node.count) + 1, sizeof(hwloc_bitmap_t));
    if (!strcmp(bound, "auto")) { /* Open MPI's defaults, except that threads are not squeezed onto one core */
        bool small = rp_json_int(rp_node.launch, "size") <= 2;
        if (rp_node.machine_ranks * RP_MAX(width, 1) > count_at(depth_of(unit)) ||
            (small && !width && !*spread && is_threaded()))
            return;
        if (!*spread && !small && !width) spread = "numa";
        bound = *spread && !width ? spread : unit;
    }
    for (int seat = 0; seat < rp_node.count && strcmp(bound, "none") != 0; seat++)
        places[seat] =
            near_device
                ? place_near(near_device, rp_node.first_seat + seat, depth_of(unit), RP_MAX(width, 1), depth_of(bound))
                : place(rp_node.first_seat + seat, depth_of(spread), depth_of(unit), RP_MAX(width, 1), depth_of(bound));
}

void rp_binding_apply(int seat, pid_t thread)
{
    hwloc_const_cpuset_t set = places[seat] ? places[seat] : hwloc_topology_get_topology_cpuset(topology);
    hwloc_set_proc_cpubind(topology, thread ? thread : gettid(), set, HWLOC_CPUBIND_THREAD);
}

void rp_binding_accompany(int seat)
{
    if (!places[seat]) return;
    hwloc_bitmap_t set = hwloc_bitmap_dup(hwloc_topology_get_topology_cpuset(topology));
    for (int each = 0; each < place_count; each++) hwloc_bitmap_andnot(set, set, places[each]);
    hwloc_bitmap_or(set, set, places[seat]);
    hwloc_set_cpubind(topology, set, HWLOC_CPUBIND_THREAD);
    hwloc_bitmap_free(set);
}

void rp_binding_report(int seat)
{
    RP_AUTO char *list = NULL;
    if (!rp_json_int(rp_node.launch, "report_bindings")) return;
    bool bound = places[seat] && hwloc_bitmap_list_asprintf(&list, places[seat]) >= 0;
    RP_AUTO char *text = rp_format("rank %d on %s is bound to %s%s", rp_node.ranks[seat].number, rp_node.host,
                                   !bound                                  ? "no processors in particular"
                                   : hwloc_bitmap_weight(places[seat]) > 1 ? "processors "
                                                                           : "processor ",
                                   bound ? list : "");
    rp_node_send(RP_MESSAGE("notice", "text", text));
}
