#include "cr/sysv.h"

#include "cr/checksum.h"
#include "cr/puppet.h"
#include "cr/sandbox.h"
#include "cr/swaps.h"
#include "cr/sysv_contents.h"
#include "util/file.h"
#include "util/memory.h"
#include "util/movable.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { SLOT_MASK = 0x7fff /* no two objects have these bits of their IDs in common */ };

static bool can_choose_ids;

static bool has_extents(const rp_json *object) { return rp_json_int(object, "extents"); }
static bool is_segment(const rp_json *object) { return !strcmp(rp_json_text(object, "kind"), "shm"); }
static bool is_movable(const rp_json *object) { return rp_json_int(object, "movable"); }
static int id_of(const rp_json *object) { return (int)rp_json_int(object, "id"); }

static int first_rank(const rp_json *object)
{
    return json_object_get_int(rp_json_at(rp_json_field(object, "holders"), 0));
}

static char *name_of(const rp_json *object)
{
    return rp_format("the System V %s %d", is_segment(object) ? "segment" : "semaphore set", id_of(object));
}

static char *contents_path(const rp_json *object, const char *snapshot)
{
    return rp_format("%s/files/%s-%d-%d%s", snapshot, rp_json_text(object, "kind"), first_rank(object), id_of(object),
                     has_extents(object) ? ".extents" : "");
}

/* After a heading, each line starts with a key, an ID, a mode, and the number of bytes or semaphores. */
static int list_objects(const char *kind, rp_json *objects, rp_why *why)
{
    RP_AUTO char *path = rp_format("/proc/sysvipc/%s", kind), *text = rp_read_file(path, SIZE_MAX, NULL);
    if (!text && errno != ENOENT) return rp_fail(why, "cannot read %s: %m", path);
    for (char *at = text; at && (at = strchr(at, '\n')) && *++at;) {
        rp_json *object = json_object_new_object();
        rp_json_push(objects, object);
        rp_json_set(object, "kind", kind);
        rp_json_set(object, "key", (int64_t)strtoll(at, &at, 10));
        rp_json_set(object, "id", (int64_t)strtoll(at, &at, 10));
        rp_json_set(object, "mode", (int64_t)strtoll(at, &at, 8));
        rp_json_set(object, "size", (int64_t)strtoll(at, &at, 10));
    }
    return 0;
}

static size_t bytes_of(const rp_json *object)
{
    return rp_json_int(object, "size") * (is_segment(object) ? 1 : sizeof(unsigned short));
}

static int save_semaphores(const rp_json *object, const char *path, rp_why *why)
{
    RP_AUTO void *values = rp_alloc(bytes_of(object));
    if (semctl(id_of(object), 0, GETALL, values))
        return rp_fail(why, "cannot read the System V semaphore set %d: %m", id_of(object));
    return rp_replace_file(path, values, bytes_of(object), why);
}

static int save_segment(rp_json *object, const char *path, rp_why *why)
{
    void *contents = shmat(id_of(object), NULL, 0);
    if (contents == (void *)-1) return rp_fail(why, "cannot read the System V segment %d: %m", id_of(object));
    const rp_movable *head = contents;
    if (bytes_of(object) >= sizeof *head && head->magic == RP_MOVABLE_MAGIC && head->id == id_of(object) &&
        rp_json_length(rp_json_field(object, "holders")) == 1)
        rp_json_set(object, "movable", true);
    int result = rp_sysv_contents_store(path, contents, bytes_of(object), why);
    shmdt(contents);
    return result;
}

static int save_contents(rp_json *object, const char *snapshot, rp_why *why)
{
    rp_json_set(object, "extents", is_segment(object));
    RP_AUTO char *path = contents_path(object, snapshot), *name = name_of(object);
    rp_checksum sum;
    if ((is_segment(object) ? save_segment(object, path, why) : save_semaphores(object, path, why)) ||
        rp_checksum_file(path, &sum, why))
        return -1;
    rp_json_set(object, "checksum", (char *)sum.text);
    if (can_choose_ids || is_movable(object)) return 0;
    return rp_fail_with(
        why, RP_ERROR_UNSUPPORTED,
        "it has %s, as a shared window has, which a restart could not bring back: this host does not let "
        "users set kernel.%s_next_id, which needs Linux 5.19 or later",
        name, rp_json_text(object, "kind"));
}

static bool is_attachment(const rp_holding *held, const rp_json *object)
{
    return is_segment(object) && rp_holding_is_segment(held) && (int)held->inode == id_of(object);
}

static rp_json *holders_of(const rp_neighbourhood *host, const rp_json *object)
{
    for (const rp_holdings *rank = host->all; rank < host->all + host->count; rank++)
        RP_EACH_HOLDING (held, rank)
            if (is_attachment(held, object)) return rp_holders_of(host, held);
    rp_json *living = json_object_new_array();
    for (const rp_holdings *rank = host->all; rank < host->all + host->count; rank++)
        if (rank->count) rp_json_push(living, rank->rank);
    return living;
}

static int hide_attachments(const rp_holdings *rank, rp_json *object, rp_why *why)
{
    rp_json *places = json_object_new_array();
    rp_json_set(object, "places", places);
    RP_EACH_HOLDING (held, rank) {
        if (!is_attachment(held, object)) continue;
        if (held->offset || held->end - held->start < bytes_of(object))
            return rp_fail(why, "it has split its mapping of the System V segment %d", id_of(object));
        rp_json *place = json_object_new_object();
        rp_json_push(places, place);
        rp_json_set(place, "pid", held->pid);
        rp_json_set(place, "address", (int64_t)held->start);
        rp_json_set(place, "flags", (held->writes ? 0 : SHM_RDONLY) | (held->executable ? SHM_EXEC : 0));
        if (rp_swaps_remap(rank->rank, held, NULL, why)) return -1;
    }
    return 0;
}

rp_json *rp_sysv_save(const rp_neighbourhood *rank, const char *snapshot, rp_why *why)
{
    RP_AUTO_JSON rp_json *all = json_object_new_array(), *list = json_object_new_array();
    if (list_objects("msg", all, why)) return NULL;
    RP_JSON_EACH (queue, all)
        return rp_explain(why, "its host has the System V message queue %d, which no snapshot can hold", id_of(queue)),
               NULL;
    if (list_objects("shm", all, why) || list_objects("sem", all, why)) return NULL;
    RP_JSON_EACH (object, all) {
        bool ours = false;
        rp_json_set(object, "holders", holders_of(rank, object));
        RP_JSON_EACH (holder, rp_json_field(object, "holders")) ours |= json_object_get_int(holder) == rank->own->rank;
        if (!ours) continue;
        rp_json_push(list, json_object_get(object));
        if (hide_attachments(rank->own, object, why) ||
            (first_rank(object) == rank->own->rank && save_contents(object, snapshot, why)))
            return NULL;
    }
    return json_object_get(list);
}

int rp_sysv_verify(const rp_json *list, const char *snapshot, rp_why *why)
{
    RP_JSON_EACH (object, list) {
        RP_AUTO char *path = contents_path(object, snapshot);
        if (rp_json_field(object, "checksum") && rp_verify_file(path, rp_json_text(object, "checksum"), why)) return -1;
    }
    return 0;
}

bool rp_sysv_can_move(const rp_json *list)
{
    RP_JSON_EACH (object, list)
        if (!is_movable(object)) return false;
    return true;
}

bool rp_sysv_claim(const rp_json *list, rp_json *claims)
{
    for (int entering = 0; entering < 2; entering++) {
        RP_JSON_EACH (object, list) {
            if (is_movable(object)) continue;
            const char *kind = rp_json_text(object, "kind");
            RP_AUTO char *slot = rp_format("%s %d", kind, id_of(object) & SLOT_MASK),
                         *key = rp_format("%s key %d", kind, (int)rp_json_int(object, "key"));
            const char *names[] = {slot, rp_json_int(object, "key") == IPC_PRIVATE ? slot : key};
            for (size_t i = 0; i < RP_LENGTH(names); i++) {
                if (rp_json_field(claims, names[i]) && rp_json_int(claims, names[i]) != first_rank(object))
                    return false;
                if (entering) rp_json_set(claims, names[i], first_rank(object));
            }
        }
    }
    return true;
}

static int make(const rp_json *object)
{
    RP_AUTO char *control = rp_format("/proc/sys/kernel/%s_next_id", rp_json_text(object, "kind")),
                 *id = rp_format("%d", id_of(object));
    RP_AUTO_FD int turn = open(RP_SANDBOX_HOME, O_RDONLY | O_CLOEXEC);
    key_t key = (key_t)rp_json_int(object, "key");
    int flags = IPC_CREAT | IPC_EXCL | S_IRUSR | S_IWUSR | (int)(rp_json_int(object, "mode") & 0777);
    int64_t size = rp_json_int(object, "size");
    if (flock(turn, LOCK_EX) || rp_write_control(control, id)) return -1;
    return (is_segment(object) ? shmget(key, size, flags | SHM_NORESERVE) : semget(key, (int)size, flags)) ==
                   id_of(object)
               ? 0
               : -1;
}

void rp_sysv_probe_ids(void)
{
    enum { PROBE_ID = 1 };
    RP_AUTO_JSON rp_json *object = json_object_new_object();
    rp_json_set(object, "id", PROBE_ID);
    rp_json_set(object, "size", 1);
    rp_json_set(object, "kind", "shm");
    can_choose_ids = !make(object) && !shmctl(PROBE_ID, IPC_RMID, NULL);
    rp_json_set(object, "kind", "sem");
    can_choose_ids = can_choose_ids && !make(object) && !semctl(PROBE_ID, 0, IPC_RMID);
}

bool rp_sysv_can_choose_ids(void) { return can_choose_ids; }

static int fill(const rp_json *object, int id, const char *path, rp_why *why)
{
    if (!is_segment(object)) {
        RP_AUTO char *values = rp_read_file(path, SIZE_MAX, NULL);
        if (!values) return rp_fail_unreadable(why, path);
        return semctl(id, 0, SETALL, values) ? rp_fail(why, "cannot set the System V semaphore set %d: %m", id) : 0;
    }
    char *memory = shmat(id, NULL, 0);
    if (memory == (void *)-1) return rp_fail(why, "cannot attach the System V segment %d: %m", id);
    int result = rp_sysv_contents_load(path, has_extents(object), memory, bytes_of(object), why);
    if (is_movable(object)) ((rp_movable *)(void *)memory)->id = id;
    shmdt(memory);
    return result;
}

int rp_sysv_create(const rp_json *list, const char *snapshot, int rank, const rp_json *ranks, rp_why *why)
{
    if (rp_sysv_verify(list, snapshot, why)) return -1;
    RP_JSON_EACH (object, list) {
        RP_AUTO char *name = name_of(object), *path = contents_path(object, snapshot);
        if (rp_holders_check(rp_json_field(object, "holders"), ranks, name, why)) return -1;
        if (first_rank(object) != rank || is_movable(object)) continue;
        if (make(object)) return rp_fail(why, "cannot bring %s back (%m); that needs Linux 5.19 or later", name);
        if (fill(object, id_of(object), path, why)) return -1;
    }
    return 0;
}

int rp_sysv_attach(const rp_json *list, const char *snapshot, rp_why *why)
{
    RP_JSON_EACH (object, list) {
        RP_AUTO char *path = contents_path(object, snapshot);
        int id = is_movable(object) ? shmget(IPC_PRIVATE, bytes_of(object), S_IRUSR | S_IWUSR | SHM_NORESERVE)
                                    : id_of(object);
        if (id < 0) return rp_fail(why, "cannot bring a window back: %m");
        if (is_movable(object) && fill(object, id, path, why)) return -1;
        RP_JSON_EACH (place, rp_json_field(object, "places")) {
            long result = rp_call_in((pid_t)rp_json_int(place, "pid"), SYS_shmat, id, rp_json_int(place, "address"),
                                     rp_json_int(place, "flags"));
            if (result != rp_json_int(place, "address"))
                return rp_fail(why, "cannot attach the System V segment %d: %s", id_of(object), strerror((int)-result));
        }
        if (is_movable(object)) shmctl(id, IPC_RMID, NULL);
    }
    return 0;
}

void rp_sysv_settle(const rp_json *list)
{
    RP_JSON_EACH (object, list)
        if (is_segment(object) && !is_movable(object) && rp_json_int(object, "mode") & SHM_DEST)
            shmctl(id_of(object), IPC_RMID, NULL);
}
