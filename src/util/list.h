/* An intrusive first-in, first-out list. All zeroes is an empty list. */
#ifndef RP_UTIL_LIST_H
#define RP_UTIL_LIST_H

#include "util/memory.h"

typedef struct rp_item {
    struct rp_item *next, *previous;
} rp_item;

typedef struct {
    rp_item *first, *last;
} rp_list;

static inline void rp_list_append(rp_list *list, rp_item *item)
{
    *item = (rp_item){.previous = list->last};
    *(list->last ? &list->last->next : &list->first) = item;
    list->last = item;
}

static inline void rp_list_prepend(rp_list *list, rp_item *item)
{
    *item = (rp_item){.next = list->first};
    *(list->first ? &list->first->previous : &list->last) = item;
    list->first = item;
}

static inline void rp_list_remove(rp_list *list, rp_item *item)
{
    *(list->first == item ? &list->first : &item->previous->next) = item->next;
    *(list->last == item ? &list->last : &item->next->previous) = item->previous;
}

/* Removes and returns the oldest item, or NULL. */
static inline rp_item *rp_list_take(rp_list *list)
{
    rp_item *item = list->first;
    if (item) rp_list_remove(list, item);
    return item;
}

/* Visits each item. The body may remove or free the item it is given, and no other. */
#define RP_EACH(item, list)                                                                                            \
    for (rp_item * (item) = (list)->first, *item##_next; (item) && (item##_next = (item)->next, 1);                    \
         (item) = item##_next)

#endif
