#include "mpi/attribute.h"

#include "mpi/error.h"
#include "mpi/face.h"
#include "runtime/gate.h"

#include <string.h>

typedef struct {
    rp_object object;
    rp_kind serves;
    rp_copy_function *copy;
    rp_delete_function *delete;
    void *extra;
    rp_language language;
} keyval;

typedef struct {
    rp_item item;
    keyval *key;
    void *value;
    rp_language language; /* that has set it */
} attribute;

/* All by reference, and with the error last. The old forms use the low halves of the values. */
typedef void fortran_copy(int *handle, int *key, void *extra, void *value, void *copy, int *copied, int *error);
typedef void fortran_delete(int *handle, int *key, void *value, void *extra, int *error);

/* C sees a value that Fortran has set through a pointer. */
static void *value_for(const attribute *stored, rp_language reader)
{
    return reader == RP_C && stored->language != RP_C ? (void *)&stored->value : stored->value;
}

static int find_keyval(rp_kind serves, int key, keyval **found)
{
    *found = rp_object_find(key, RP_KIND_KEYVAL);
    if (*found && (*found)->serves == serves) return RP_SUCCESS;
    return rp_error(RP_ERR_KEYVAL, "the key is not one that the program made for this kind of object");
}

static void release_keyval(keyval *key)
{
    if (rp_unreference(&key->object)) free(key);
}

int rp_keyval_create(rp_kind serves, rp_copy_function *copy, rp_delete_function *delete, void *extra, int *key)
{
    keyval *made = RP_NEW(keyval);
    *made = (keyval){.serves = serves, .copy = copy, .delete = delete, .extra = extra, rp_face_language()};
    rp_object_register(&made->object, RP_KIND_KEYVAL);
    made->object.handles = 1;
    *key = made->object.id;
    return RP_SUCCESS;
}

int rp_keyval_free(rp_kind serves, int *key)
{
    keyval *found;
    RP_TRY(find_keyval(serves, *key, &found));
    /* While attributes keep it alive, it may be freed again. */
    if (found->object.handles) found->object.handles = 0, release_keyval(found);
    *key = RP_KEYVAL_INVALID;
    return RP_SUCCESS;
}

static attribute *find(const rp_holder *holder, const keyval *key)
{
    RP_EACH (item, &holder->attributes)
        if (((attribute *)item)->key == key) return (attribute *)item;
    return NULL;
}

static void add(rp_holder *holder, keyval *key, void *value, rp_language language)
{
    attribute *added = RP_NEW(attribute);
    *added = (attribute){.key = rp_retain(key),
                         .value = language == RP_OLD_FORTRAN ? (void *)(intptr_t)(int)(intptr_t)value : value,
                         language};
    rp_list_append(&holder->attributes, &added->item);
}

static int discard(rp_holder *holder, attribute *old)
{
    keyval *key = old->key;
    if (key->delete) {
        uintptr_t handle = rp_face_handle(holder->object.id, key->language);
        int code = 0;
        void *value = value_for(old, key->language);
        rp_gate_leave();
        if (key->language == RP_C) code = key->delete (handle, key->object.id, value, key->extra);
        else
            ((fortran_delete *)(void *)key->delete)(&(int){(int)handle}, &(int){key->object.id}, &value, &key->extra,
                                                    &code);
        rp_gate_enter();
        if (code) return rp_error_of_callback(code, "an attribute's delete");
    }
    rp_list_remove(&holder->attributes, &old->item);
    release_keyval(key);
    free(old);
    return RP_SUCCESS;
}

int rp_attribute_set(rp_holder *holder, int key, void *value)
{
    keyval *found;
    rp_language language = rp_face_language();
    RP_TRY(find_keyval(holder->object.kind, key, &found));
    rp_retain(found);
    int error = rp_attribute_delete(holder, key);
    if (!error) add(holder, found, value, language);
    release_keyval(found);
    return error;
}

int rp_attribute_get(const rp_holder *holder, int key, void **value, int *found)
{
    keyval *known;
    RP_TRY(find_keyval(holder->object.kind, key, &known));
    const attribute *present = find(holder, known);
    if (present) *value = value_for(present, rp_face_language());
    *found = present != NULL;
    return RP_SUCCESS;
}

int rp_attribute_give(const int64_t *number, void **value, int *found)
{
    *value = rp_face_language() == RP_C ? (void *)number : (void *)*number;
    *found = true;
    return RP_SUCCESS;
}

int rp_attribute_delete(rp_holder *holder, int key)
{
    keyval *known;
    RP_TRY(find_keyval(holder->object.kind, key, &known));
    attribute *present = find(holder, known);
    return present ? discard(holder, present) : RP_SUCCESS;
}

int rp_attributes_copy(const rp_holder *from, rp_holder *to)
{
    for (const rp_item *item = from->attributes.first; item; item = item->next) {
        const attribute *old = (const attribute *)item;
        keyval *key = old->key;
        void *value = old->value;
        int copied = key->copy != NULL;
        void *given = value_for(old, key->language);
        if ((uintptr_t)key->copy > 1) {
            uintptr_t handle = rp_face_handle(from->object.id, key->language);
            int code = 0;
            rp_gate_leave();
            if (key->language == RP_C) code = key->copy(handle, key->object.id, key->extra, given, &value, &copied);
            else
                ((fortran_copy *)(void *)key->copy)(&(int){(int)handle}, &(int){key->object.id}, &key->extra, &given,
                                                    &value, &copied, &code);
            rp_gate_enter();
            if (code) return rp_error_of_callback(code, "an attribute's copy");
        }
        if (copied) add(to, key, value, (uintptr_t)key->copy > 1 ? key->language : old->language);
    }
    return RP_SUCCESS;
}

int rp_attributes_clear(rp_holder *holder)
{
    while (holder->attributes.last) RP_TRY(discard(holder, (attribute *)holder->attributes.last));
    return RP_SUCCESS;
}

int rp_name_set(rp_holder *holder, const char *name)
{
    size_t length = strnlen(name, RP_MAX_OBJECT_NAME - 1);
    while (length && name[length - 1] == ' ') length--;
    free(holder->name);
    holder->name = rp_format("%.*s", (int)length, name);
    return RP_SUCCESS;
}

int rp_name_get(const rp_holder *holder, char *name, int room, int *length)
{
    return rp_give_string(holder->name ? holder->name : "", name, room, length);
}
