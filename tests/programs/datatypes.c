/* Derived datatypes. Seeded random ones are compared with a model: the plain list of their bytes' offsets. */
#include "harness.h"

#include <stddef.h>

enum { MOST_BYTES = 1 << 16, SPAN = 1 << 21 };

typedef struct {
    MPI_Datatype type;
    int count; /* of bytes */
    MPI_Aint offsets[MOST_BYTES];
} model;

static MPI_Aint extent_of(MPI_Datatype type)
{
    MPI_Aint lb, extent;
    MPI_Type_get_extent(type, &lb, &extent);
    return extent;
}

static void append(model *whole, const model *part, MPI_Aint displacement, int length)
{
    for (int i = 0; i < length; i++, displacement += extent_of(part->type))
        for (int j = 0; j < part->count; j++)
            CHECK(whole->count < MOST_BYTES), whole->offsets[whole->count++] = displacement + part->offsets[j];
}

static void discard(model *old)
{
    int integers, addresses, types, combiner;
    MPI_Type_get_envelope(old->type, &integers, &addresses, &types, &combiner);
    if (combiner != MPI_COMBINER_NAMED) MPI_Type_free(&old->type);
    free(old);
}

static model *invent(uint64_t *seed, int depth)
{
    model *made = malloc(sizeof *made);
    CHECK(made);
    made->count = 0;
    if (!depth) {
        made->type = (MPI_Datatype[]){MPI_CHAR, MPI_SHORT, MPI_INT, MPI_DOUBLE}[draw(seed, 4)];
        for (; made->count < extent_of(made->type); made->count++) made->offsets[made->count] = made->count;
        return made;
    }
    model *part = invent(seed, depth - 1), *other = invent(seed, 0);
    int count = 1 + draw(seed, 3), length = 1 + draw(seed, 3),
        stride = (length + draw(seed, 3)) * (draw(seed, 4) ? 1 : -1);
    int lengths[] = {draw(seed, 3), length, 1}, places[] = {7, 0, 4};
    MPI_Aint unit = extent_of(part->type), bytes[] = {7 * unit, 0, 4 * unit}, low, span;
    MPI_Type_get_true_extent(part->type, &low, &span);
    switch (draw(seed, 8)) {
    case 0: MPI_Type_contiguous(count, part->type, &made->type), append(made, part, 0, count); break;
    case 1:
        MPI_Type_vector(count, length, stride, part->type, &made->type);
        for (int i = 0; i < count; i++) append(made, part, unit * i * stride, length);
        break;
    case 2:
        MPI_Type_create_hvector(count, length, length * unit + 8, part->type, &made->type);
        for (int i = 0; i < count; i++) append(made, part, i * (length * unit + 8), length);
        break;
    case 3:
        if (count % 2) MPI_Type_indexed(3, lengths, places, part->type, &made->type);
        else MPI_Type_create_hindexed(3, lengths, bytes, part->type, &made->type);
        for (int i = 0; i < 3; i++) append(made, part, bytes[i], lengths[i]);
        break;
    case 4:
        if (count % 2) MPI_Type_create_indexed_block(3, length, places, part->type, &made->type);
        else MPI_Type_create_hindexed_block(3, length, bytes, part->type, &made->type);
        for (int i = 0; i < 3; i++) append(made, part, bytes[i], length);
        break;
    case 5: { /* its bounds are set afresh, so that repeats never overlap */
        MPI_Datatype loose;
        MPI_Type_create_struct(2, (int[]){2, 1}, (MPI_Aint[]){low - 16, 0}, (MPI_Datatype[]){other->type, part->type},
                               &loose);
        MPI_Type_create_resized(loose, low - 16, (span + 23) / 8 * 8, &made->type);
        MPI_Type_free(&loose);
        append(made, other, low - 16, 2), append(made, part, 0, 1);
        break;
    }
    case 6:
        MPI_Type_create_subarray(2, (int[]){4, 5}, (int[]){count, length}, (int[]){1, 2}, MPI_ORDER_C, part->type,
                                 &made->type);
        for (int row = 1; row <= count; row++) append(made, part, (row * 5 + 2) * unit, length);
        break;
    default: MPI_Type_dup(part->type, &made->type), append(made, part, 0, 1);
    }
    discard(part), discard(other);
    return made;
}

static void compare_with_model(const model *shape, unsigned char *memory, unsigned char *copy)
{
    /* Enough repeats for a long message, so that frames cut it at odd places. */
    MPI_Aint extent = extent_of(shape->type);
    int repeats = 1 + (int)((SPAN / 2) / extent), bytes, position = 0, total = repeats * shape->count;
    unsigned char *packed = allocate(total), *arrived = allocate(total);
    MPI_Type_size(shape->type, &bytes);
    CHECK(bytes == shape->count);
    MPI_Pack(memory, repeats, shape->type, packed, total, &position, WORLD);
    for (int i = 0; i < total; i++) CHECK(packed[i] == memory[i / bytes * extent + shape->offsets[i % bytes]]);

    memset(copy - SPAN, 0, (size_t)2 * SPAN);
    MPI_Sendrecv(memory, repeats, shape->type, next, 0, copy, repeats, shape->type, previous, 0, WORLD,
                 MPI_STATUS_IGNORE);
    MPI_Sendrecv(copy, repeats, shape->type, next, 0, arrived, total, MPI_PACKED, previous, 0, WORLD,
                 MPI_STATUS_IGNORE);
    CHECK(position == total && !memcmp(arrived, packed, total));
    for (int i = 0; i < total; i++) copy[i / bytes * extent + shape->offsets[i % bytes]] ^= packed[i];
    CHECK(!copy[-SPAN] && !memcmp(copy - SPAN, copy - SPAN + 1, 2 * SPAN - 1)); /* and nothing else was touched */
    free(packed), free(arrived);
}

SCENARIO(random_types)
{
    unsigned char *memory = allocate((size_t)2 * SPAN), *copy = allocate((size_t)2 * SPAN);
    uint64_t seed = turn;
    fill(memory, (size_t)2 * SPAN, 0);
    for (int i = 0; i < 24; i++) {
        model *shape = invent(&seed, 1 + i % 4);
        MPI_Type_commit(&shape->type);
        compare_with_model(shape, memory + SPAN, copy + SPAN);
        discard(shape);
    }
    free(memory), free(copy);
}

/* The parts of a distributed array cover it exactly once, and each is where the distribution says. */
static void check_distribution(int order)
{
    enum { ROWS = 7, COLUMNS = 11 };
    int array[ROWS * COLUMNS], part[ROWS * COLUMNS], seen = 0;
    for (int i = 0; i < ROWS * COLUMNS; i++) array[i] = i;
    for (int process = 0; process < 6; process++) {
        MPI_Datatype type;
        int position = 0;
        MPI_Type_create_darray(6, process, 2, (int[]){ROWS, COLUMNS},
                               (int[]){MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_CYCLIC},
                               (int[]){MPI_DISTRIBUTE_DFLT_DARG, 2}, (int[]){2, 3}, order, MPI_INT, &type);
        MPI_Type_commit(&type);
        MPI_Pack(array, 1, type, part, sizeof part, &position, WORLD);
        CHECK(extent_of(type) == sizeof array);
        for (int i = 0; i < position / (int)sizeof(int); i++, seen++) {
            int row = order == MPI_ORDER_C ? part[i] / COLUMNS : part[i] % ROWS;
            int column = order == MPI_ORDER_C ? part[i] % COLUMNS : part[i] / ROWS;
            CHECK(row / 4 == process / 3 && column / 2 % 3 == process % 3 && (!i || part[i] > part[i - 1]));
        }
        MPI_Type_free(&type);
    }
    CHECK(seen == ROWS * COLUMNS);
}

SCENARIO(type_queries)
{
    struct record {
        double weight;
        char letters[3];
    } records[2] = {{1.5, "ab"}, {2.5, "cd"}}, got[2];
    MPI_Datatype record, vector, absolute, parts[2];
    MPI_Aint addresses[2], lb, extent;
    MPI_Status status;
    int integers[3], counts[3], combiner, count, elements, position = 0;
    MPI_Type_create_struct(2, (int[]){1, 3}, (MPI_Aint[]){0, offsetof(struct record, letters)},
                           (MPI_Datatype[]){MPI_DOUBLE, MPI_CHAR}, &record);
    MPI_Type_commit(&record);
    CHECK(extent_of(record) == sizeof *records);

    char packed[32];
    MPI_Pack(records, 2, record, packed, sizeof packed, &position, WORLD);
    MPI_Sendrecv(packed, position - 2, MPI_PACKED, next, 0, got, 2, record, previous, 0, WORLD, &status);
    MPI_Get_count(&status, record, &count);
    MPI_Get_elements(&status, record, &elements);
    CHECK(count == MPI_UNDEFINED && elements == 6 && got[1].weight == 2.5 && got[1].letters[0] == 'c');

    MPI_Type_vector(3, 2, -4, record, &vector);
    MPI_Type_free(&record);
    MPI_Type_get_extent(vector, &lb, &extent);
    CHECK(lb == -8 * (MPI_Aint)sizeof *records && extent == 10 * sizeof *records);
    MPI_Type_get_envelope(vector, &counts[0], &counts[1], &counts[2], &combiner);
    CHECK(combiner == MPI_COMBINER_VECTOR && counts[0] == 3 && counts[1] == 0 && counts[2] == 1);
    MPI_Type_get_contents(vector, 3, 0, 1, integers, addresses, &record);
    CHECK(integers[0] == 3 && integers[1] == 2 && integers[2] == -4);
    MPI_Type_get_contents(record, 3, 2, 2, integers, addresses, parts);
    CHECK(parts[0] == MPI_DOUBLE && parts[1] == MPI_CHAR && addresses[1] == offsetof(struct record, letters));
    MPI_Type_free(&record), MPI_Type_free(&vector);

    MPI_Get_address(&count, &addresses[0]), MPI_Get_address(&elements, &addresses[1]);
    MPI_Type_create_hindexed_block(2, 1, addresses, MPI_INT, &absolute);
    MPI_Type_commit(&absolute);
    count = rank, elements = rank + 7;
    MPI_Bcast(MPI_BOTTOM, 1, absolute, 0, WORLD);
    __asm__ volatile("" : : "r"(&count), "r"(&elements) : "memory");
    CHECK(count == 0 && elements == 7);
    MPI_Type_free(&absolute);

    check_distribution(MPI_ORDER_C);
    check_distribution(MPI_ORDER_FORTRAN);
}
