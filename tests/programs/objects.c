/* Groups, communicators, topologies, attributes, windows and errors. */
#include "harness.h"

static int size_of(MPI_Group group)
{
    int count;
    MPI_Group_size(group, &count);
    return count;
}

static int compare_and_free(MPI_Group *made, MPI_Group with)
{
    int result;
    MPI_Group_compare(*made, with, &result);
    MPI_Group_free(made);
    return result;
}

static int sum_over(MPI_Comm comm, int value)
{
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, comm);
    return value;
}

SCENARIO(communicators)
{
    MPI_Group all, even, odd, shuffled, made;
    int *order = allocate(size * sizeof(int)), *back = allocate(size * sizeof(int)), result, mine;
    uint64_t seed = turn;
    for (int i = 0; i < size; i++) result = draw(&seed, i + 1), order[i] = order[result], order[result] = i;
    MPI_Comm_group(WORLD, &all);
    MPI_Group_range_incl(all, 1, (int[][3]){{0, size - 1, 2}}, &even);
    MPI_Group_range_excl(all, 1, (int[][3]){{0, size - 1, 2}}, &odd);
    MPI_Group_incl(all, size, order, &shuffled);
    CHECK(size_of(even) == (size + 1) / 2 && size_of(odd) == size / 2);
    MPI_Group_union(even, odd, &made), CHECK(compare_and_free(&made, all) == (size > 2 ? MPI_SIMILAR : MPI_IDENT));
    MPI_Group_difference(all, odd, &made), CHECK(compare_and_free(&made, even) == MPI_IDENT);
    MPI_Group_intersection(even, odd, &made), CHECK(compare_and_free(&made, MPI_GROUP_EMPTY) == MPI_IDENT);
    MPI_Group_excl(all, 1, (int[]){0}, &made), CHECK(compare_and_free(&made, all) == MPI_UNEQUAL);
    MPI_Group_translate_ranks(all, size, order, shuffled, back);
    for (int i = 0; i < size; i++) CHECK(back[i] == i);
    MPI_Group_translate_ranks(all, 2, (int[]){MPI_PROC_NULL, 0}, odd, order = realloc(order, (size + 2) * sizeof(int)));
    CHECK(order[0] == MPI_PROC_NULL && order[1] == MPI_UNDEFINED);

    MPI_Comm comms[6];
    MPI_Request request;
    MPI_Comm_idup(WORLD, &comms[0], &request);
    MPI_Comm_create(WORLD, shuffled, &comms[1]);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Comm_split(comms[0], rank % 2, -rank, &comms[2]);
    MPI_Comm_create_group(WORLD, rank % 2 ? odd : even, 3, &comms[3]);
    MPI_Comm_split(WORLD, rank ? 0 : MPI_UNDEFINED, 0, &comms[4]);
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &comms[5]);
    MPI_Comm_compare(WORLD, comms[0], &result), CHECK(result == MPI_CONGRUENT);
    MPI_Comm_rank(comms[1], &mine), MPI_Group_rank(shuffled, &result), CHECK(mine == result);
    MPI_Comm_rank(comms[2], &mine), CHECK(mine == (size - 1 - rank) / 2);
    CHECK(sum_over(comms[2], rank) == sum_over(comms[3], rank) && sum_over(comms[1], 1) == size);
    CHECK(rank ? sum_over(comms[4], 1) == size - 1 : comms[4] == MPI_COMM_NULL);

    /* The same tag on two communicators, received in the other order. */
    MPI_Request sends[2];
    MPI_Isend(&size, 1, MPI_INT, next, 0, comms[0], &sends[0]);
    MPI_Isend(&rank, 1, MPI_INT, next, 0, WORLD, &sends[1]);
    MPI_Recv(&result, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE), CHECK(result == previous);
    MPI_Recv(&result, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comms[0], MPI_STATUS_IGNORE), CHECK(result == size);
    MPI_Waitall(2, sends, MPI_STATUSES_IGNORE);
    CHECK(MPI_Comm_f2c(MPI_Comm_c2f(comms[0])) == comms[0] && MPI_Comm_f2c(MPI_Comm_c2f(WORLD)) == WORLD);
    for (int i = 0; i < LENGTH(comms); i++)
        if (comms[i] != MPI_COMM_NULL) MPI_Comm_free(&comms[i]);
    MPI_Group_free(&all), MPI_Group_free(&even), MPI_Group_free(&odd), MPI_Group_free(&shuffled);
    free(order), free(back);
}

SCENARIO(cartesian)
{
    int cube[3] = {0}, fixed[3] = {0, 5, 0}, grid[2] = {0}, periods[2], at[2], result, source, destination;
    MPI_Dims_create(360, 3, cube), CHECK(cube[0] == 10 && cube[1] == 6 && cube[2] == 6);
    MPI_Dims_create(60, 3, fixed), CHECK(fixed[0] == 4 && fixed[1] == 5 && fixed[2] == 3);
    MPI_Dims_create(size, 2, grid);
    MPI_Comm made, torus, row;
    MPI_Cart_create(WORLD, 2, grid, (int[]){1, 0}, false, &made);
    MPI_Comm_dup(made, &torus);
    MPI_Topo_test(torus, &result), CHECK(result == MPI_CART);
    MPI_Topo_test(WORLD, &result), CHECK(result == MPI_UNDEFINED);
    MPI_Cart_get(torus, 2, grid, periods, at);
    CHECK(at[0] * grid[1] + at[1] == rank && periods[0] && !periods[1]);
    MPI_Cart_rank(torus, (int[]){at[0] - grid[0], at[1]}, &result), CHECK(result == rank);
    MPI_Cart_shift(torus, 0, 1, &source, &destination);
    CHECK(destination == (rank + grid[1]) % size && source == (rank - grid[1] + size) % size);
    MPI_Cart_shift(torus, 1, 1, &source, &destination);
    CHECK(source == (at[1] ? rank - 1 : MPI_PROC_NULL) &&
          destination == (at[1] + 1 < grid[1] ? rank + 1 : MPI_PROC_NULL));
    MPI_Cart_sub(torus, (int[]){0, 1}, &row);
    MPI_Cartdim_get(row, &result), CHECK(result == 1 && sum_over(row, at[0]) == at[0] * grid[1]);
    MPI_Comm_free(&made), MPI_Comm_free(&torus), MPI_Comm_free(&row);
}

static int copy_plus_one(MPI_Comm comm, int key, void *extra, void *value, void *copy, int *copied)
{
    (void)key, (void)extra;
    MPI_Barrier(comm); /* a callback may communicate */
    *(char **)copy = (char *)value + 1;
    *copied = true;
    return MPI_SUCCESS;
}

static int count_deletion(MPI_Comm comm, int key, void *value, void *deletions)
{
    (void)comm, (void)key, (void)value;
    ++*(int *)deletions;
    return MPI_SUCCESS;
}

SCENARIO(attributes)
{
    static char text[] = "ab";
    int keys[3], deletions = 0, found, length, *bound;
    char *value, name[MPI_MAX_OBJECT_NAME];
    MPI_Comm first, second;
    MPI_Comm_get_attr(WORLD, MPI_TAG_UB, &bound, &found), CHECK(found && *bound >= 32767);
    MPI_Comm_create_keyval(copy_plus_one, count_deletion, &keys[0], &deletions);
    MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, &keys[1], NULL);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &keys[2], NULL);
    MPI_Comm_dup(WORLD, &first);
    for (int i = 0; i < 4; i++) MPI_Comm_set_attr(first, keys[i % 3], text);
    MPI_Comm_dup(first, &second);
    for (int i = 0; i < 3; i++) {
        MPI_Comm_get_attr(second, keys[i], &value, &found), CHECK(i == 2 ? !found : found && value == text + !i);
        MPI_Comm_free_keyval(&keys[i]), CHECK(keys[i] == MPI_KEYVAL_INVALID);
    }
    MPI_Comm_set_name(first, "first");
    MPI_Comm_get_name(first, name, &length), CHECK(length == 5 && !strcmp(name, "first"));
    MPI_Type_get_name(MPI_DOUBLE, name, &length), CHECK(!strcmp(name, "MPI_DOUBLE"));
    MPI_Comm_free(&first), MPI_Comm_free(&second), CHECK(deletions == 3);

    MPI_Info info, copy;
    MPI_Info_create(&info);
    MPI_Info_set(info, "colour", "red"), MPI_Info_set(info, "shape", "round"), MPI_Info_set(info, "colour", "green");
    MPI_Info_dup(info, &copy);
    MPI_Info_delete(info, "colour");
    MPI_Info_get(copy, "colour", 3, name, &found), CHECK(found && !strcmp(name, "gre"));
    MPI_Info_get_nkeys(info, &length), CHECK(length == 1);
    MPI_Info_free(&info), MPI_Info_free(&copy);
}

SCENARIO(windows)
{
    enum { COUNT = 6000 };
    int *exposed, *out = allocate(COUNT * sizeof(int)), *in = allocate(COUNT * sizeof(int));
    MPI_Win window;
    MPI_Datatype every_other;
    MPI_Win_allocate((2 * COUNT + 1) * sizeof(int), sizeof(int), MPI_INFO_NULL, WORLD, &exposed, &window);
    MPI_Type_vector(COUNT, 1, 2, MPI_INT, &every_other);
    MPI_Type_commit(&every_other);
    fill(out, COUNT * sizeof(int), rank);
    MPI_Win_fence(MPI_MODE_NOPRECEDE, window);
    MPI_Put(out, COUNT, MPI_INT, next, 1, 1, every_other, window);
    MPI_Put(&rank, 1, MPI_INT, previous, 2, 1, MPI_INT, window);
    MPI_Win_fence(0, window);
    CHECK(exposed[2] == next);
    MPI_Get(in, COUNT, MPI_INT, previous, 1, 1, every_other, window);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    CHECK(holds(in, COUNT * sizeof(int), (previous + size - 1) % size));
    MPI_Win_free(&window), MPI_Type_free(&every_other);
    free(out), free(in);
}

static int handled;

static void note_error(MPI_Comm *comm, int *code, ...)
{
    CHECK(*comm != WORLD);
    handled = class_of(*code);
}

SCENARIO(errors)
{
    MPI_Comm comm, stale;
    MPI_Datatype loose;
    MPI_Errhandler handler;
    MPI_Request requests[2];
    MPI_Status statuses[2];
    char *buffer = allocate(200000), text[MPI_MAX_ERROR_STRING];
    int length;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Type_contiguous(2, MPI_INT, &loose);
    FAILS(MPI_ERR_RANK, MPI_Send(buffer, 1, MPI_INT, size, 0, WORLD));
    FAILS(MPI_ERR_RANK, MPI_Send(buffer, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD));
    FAILS(MPI_ERR_TAG, MPI_Send(buffer, 1, MPI_INT, 0, MPI_ANY_TAG, WORLD));
    FAILS(MPI_ERR_COUNT, MPI_Recv(buffer, -1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE));
    FAILS(MPI_ERR_TYPE, MPI_Send(buffer, 1, loose, 0, 0, WORLD));
    FAILS(MPI_ERR_TYPE, MPI_Send(buffer, 1, MPI_DATATYPE_NULL, 0, 0, WORLD));
    FAILS(MPI_ERR_BUFFER, MPI_Send(NULL, 1, MPI_INT, 0, 0, WORLD));
    FAILS(MPI_ERR_BUFFER, MPI_Bsend(buffer, 1, MPI_INT, 0, 0, WORLD));
    FAILS(MPI_ERR_COMM, MPI_Barrier(MPI_COMM_NULL));
    FAILS(MPI_ERR_ROOT, MPI_Bcast(buffer, 1, MPI_INT, size, WORLD));
    FAILS(MPI_ERR_OP, MPI_Allreduce(MPI_IN_PLACE, buffer, 1, MPI_DOUBLE, MPI_BXOR, WORLD));
    FAILS(MPI_ERR_ARG, MPI_Comm_rank(WORLD, NULL));
    FAILS(MPI_ERR_TOPOLOGY, MPI_Cartdim_get(WORLD, &length));
    MPI_Error_string(MPI_Comm_remote_size(WORLD, &length), text, &length);
    CHECK(strstr(text, "MPI_Comm_remote_size") && strstr(text, "MPI_ERR_COMM"));
    MPI_Type_free(&loose);

    for (int bytes = 100; bytes <= 100000; bytes *= 1000) {
        memset(buffer, 1, bytes), memset(buffer + bytes, 0, bytes);
        MPI_Irecv(buffer + bytes, bytes / 2, MPI_BYTE, previous, 0, WORLD, &requests[0]);
        MPI_Isend(buffer, bytes, MPI_BYTE, next, 0, WORLD, &requests[1]);
        FAILS(MPI_ERR_IN_STATUS, MPI_Waitall(2, requests, statuses));
        FAILS(MPI_ERR_TRUNCATE, statuses[0].MPI_ERROR);
        CHECK(statuses[1].MPI_ERROR == MPI_SUCCESS && buffer[bytes + bytes / 2 - 1] == 1 && !buffer[bytes + bytes / 2]);
    }

    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_create_errhandler(note_error, &handler);
    MPI_Comm_set_errhandler(comm, handler);
    MPI_Errhandler_free(&handler);
    MPI_Bcast(buffer, 1, MPI_INT, -7, comm), CHECK(handled == MPI_ERR_ROOT);
    stale = comm;
    MPI_Comm_free(&comm);
    FAILS(MPI_ERR_COMM, MPI_Comm_free(&stale));
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
    free(buffer);
}
