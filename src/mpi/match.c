#include "mpi/match.h"

static int pattern_of(rp_key key) { return (key.source == RP_ANY_SOURCE) | (key.tag == RP_ANY_TAG) << 1; }

static rp_key with_pattern(rp_key key, int pattern)
{
    return (rp_key){key.context, pattern & 1 ? RP_ANY_SOURCE : key.source, pattern & 2 ? RP_ANY_TAG : key.tag};
}

/* Where the oldest entry with this key is linked, or would be. */
static inline rp_entry **place_of(const rp_table *table, rp_key key)
{
    const uint64_t golden = 0x9e3779b97f4a7c15; /* multiplicative hashing */
    uint64_t mixed = ((key.context * golden) ^ ((uint64_t)key.source << 32 | (uint32_t)key.tag)) * golden;
    rp_entry **place = &table->buckets[(unsigned __int128)mixed * table->size >> 64];
    while (*place &&
           ((*place)->key.tag != key.tag || (*place)->key.source != key.source || (*place)->key.context != key.context))
        place = &(*place)->chain;
    return place;
}

static void grow(rp_table *table)
{
    rp_table old = *table;
    table->size = old.size ? 4 * old.size : 256;
    table->buckets = rp_zalloc(table->size, sizeof(rp_entry *));
    for (size_t i = 0; i < old.size; i++) {
        for (rp_entry *entry = old.buckets[i], *next; entry; entry = next) {
            next = entry->chain;
            entry->chain = NULL;
            *place_of(table, entry->key) = entry;
        }
    }
    free(old.buckets);
}

static void insert(rp_table *table, rp_entry *entry)
{
    if (rp_unlikely(table->keys == table->size)) grow(table);
    rp_entry **place = place_of(table, entry->key), *oldest = *place;
    entry->chain = NULL;
    entry->later = oldest ? oldest : entry;
    entry->earlier = oldest ? oldest->earlier : entry;
    entry->later->earlier = entry->earlier->later = entry;
    if (!oldest) *place = entry, table->keys++;
}

static void remove_at(rp_table *table, rp_entry **place, rp_entry *entry)
{
    entry->earlier->later = entry->later;
    entry->later->earlier = entry->earlier;
    if (*place != entry) return;
    if (entry->later == entry) *place = entry->chain, table->keys--;
    else *place = entry->later, entry->later->chain = entry->chain;
}

static rp_posted *unpost_at(rp_matcher *matcher, rp_entry **place, rp_entry *entry)
{
    matcher->posted_with[pattern_of(entry->key)]--;
    remove_at(&matcher->posted, place, entry);
    return (rp_posted *)entry;
}

void rp_match_unpost(rp_matcher *matcher, rp_posted *receive)
{
    if (!receive->order) rp_list_remove(&matcher->recent, &receive->item);
    else unpost_at(matcher, place_of(&matcher->posted, receive->entry.key), &receive->entry);
}

rp_posted *rp_match_search_posted(rp_matcher *matcher, rp_key message)
{
    rp_entry **best = NULL;
    for (int pattern = 0; pattern < RP_PATTERNS; pattern++) {
        if (!matcher->posted_with[pattern]) continue;
        rp_entry **place = place_of(&matcher->posted, with_pattern(message, pattern));
        if (*place && (!best || ((rp_posted *)*place)->order < ((rp_posted *)*best)->order)) best = place;
    }
    if (best) return unpost_at(matcher, best, *best);
    for (rp_item *item; (item = rp_list_take(&matcher->recent));) {
        rp_posted *receive = RP_CONTAINER(item, rp_posted, item);
        if (rp_key_accepts(receive->entry.key, message)) return receive;
        receive->order = ++matcher->order;
        matcher->posted_with[pattern_of(receive->entry.key)]++;
        insert(&matcher->posted, &receive->entry);
    }
    return NULL;
}

static void index_message(rp_matcher *matcher, rp_arrived *message, int pattern)
{
    message->entries[pattern].key = with_pattern(message->entries[0].key, pattern);
    insert(&matcher->arrived, &message->entries[pattern]);
}

void rp_match_arrive(rp_matcher *matcher, rp_arrived *message)
{
    rp_list_append(&matcher->arrivals, &message->item);
    for (int pattern = 0; matcher->indexed >> pattern; pattern++)
        if (matcher->indexed >> pattern & 1) index_message(matcher, message, pattern);
}

void rp_match_remove_arrived(rp_matcher *matcher, rp_arrived *message)
{
    rp_list_remove(&matcher->arrivals, &message->item);
    for (int pattern = 0; matcher->indexed >> pattern; pattern++) {
        rp_entry *entry = &message->entries[pattern];
        if (matcher->indexed >> pattern & 1)
            remove_at(&matcher->arrived, place_of(&matcher->arrived, entry->key), entry);
    }
    if (!matcher->arrivals.first) matcher->indexed = 0;
}

/* Messages are mostly received in the order they came, and then never enter the table. A pattern is indexed when a
 * receive first needs it, which happens at most once in each message's life. */
rp_arrived *rp_match_find_arrived(rp_matcher *matcher, rp_key receive)
{
    rp_arrived *oldest = (rp_arrived *)matcher->arrivals.first;
    if (!oldest || rp_key_accepts(receive, oldest->entries[0].key)) return oldest;
    int pattern = pattern_of(receive);
    if (!(matcher->indexed >> pattern & 1)) {
        matcher->indexed |= 1U << pattern;
        RP_EACH (item, &matcher->arrivals) index_message(matcher, (rp_arrived *)item, pattern);
    }
    rp_entry *found = *place_of(&matcher->arrived, receive);
    return found ? RP_CONTAINER(found - pattern, rp_arrived, entries) : NULL;
}
