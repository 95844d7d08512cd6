/* The predefined datatypes. Fortran's have the sizes that gfortran gives them. */
#include "mpi/datatype.h"
#include "mpi/scalar.h"

#include <limits.h>
#include <stdalign.h>

typedef struct {
    const char *name;
    int id;
    rp_scalar scalar;
    int size, alignment;
    int value_id, index_id, index_offset; /* of a pair */
} description;

#define OPAQUE(name, size)                                                                                             \
    {                                                                                                                  \
        "MPI_" #name, RP_ID_##name, RP_SCALAR_NONE, size, (size) > 4 ? 4 : (size), 0, 0, 0                             \
    }
#define COMMON(name, scalar)                                                                                           \
    "MPI_" #name, RP_ID_##name, RP_SCALAR_##scalar, sizeof(rp_scalar_##scalar), alignof(rp_scalar_##scalar)
#define BASIC(name, scalar)                                                                                            \
    {                                                                                                                  \
        COMMON(name, scalar), 0, 0, 0                                                                                  \
    }
#define PAIR(name, scalar, value, other)                                                                               \
    {                                                                                                                  \
        COMMON(name, scalar), RP_ID_##value, RP_ID_##other, offsetof(rp_scalar_##scalar, index)                        \
    }

_Static_assert(sizeof(long) == 8 && sizeof(void *) == 8, "Reprise needs a 64-bit platform");

/* clang-format off */
static const description descriptions[] = {
    BASIC(BYTE, U8), OPAQUE(PACKED, 1), OPAQUE(WCHAR, sizeof(wchar_t)),
#if CHAR_MIN < 0
    BASIC(CHAR, I8),
#else
    BASIC(CHAR, U8),
#endif
    BASIC(SIGNED_CHAR, I8), BASIC(SHORT, I16), BASIC(INT, I32), BASIC(LONG, I64), BASIC(LONG_LONG_INT, I64),
    BASIC(UNSIGNED_CHAR, U8), BASIC(UNSIGNED_SHORT, U16), BASIC(UNSIGNED, U32), BASIC(UNSIGNED_LONG, U64),
    BASIC(UNSIGNED_LONG_LONG, U64), BASIC(AINT, I64), BASIC(COUNT, I64), BASIC(OFFSET, I64),
    BASIC(INT8_T, I8), BASIC(INT16_T, I16), BASIC(INT32_T, I32), BASIC(INT64_T, I64),
    BASIC(UINT8_T, U8), BASIC(UINT16_T, U16), BASIC(UINT32_T, U32), BASIC(UINT64_T, U64),
    BASIC(FLOAT, FLOAT), BASIC(DOUBLE, DOUBLE), BASIC(LONG_DOUBLE, LONG_DOUBLE), BASIC(C_BOOL, L8), BASIC(CXX_BOOL, L8),
    BASIC(C_COMPLEX, FLOAT_COMPLEX), BASIC(C_DOUBLE_COMPLEX, DOUBLE_COMPLEX),
    BASIC(C_LONG_DOUBLE_COMPLEX, LONG_DOUBLE_COMPLEX), BASIC(CXX_FLOAT_COMPLEX, FLOAT_COMPLEX),
    BASIC(CXX_DOUBLE_COMPLEX, DOUBLE_COMPLEX), BASIC(CXX_LONG_DOUBLE_COMPLEX, LONG_DOUBLE_COMPLEX),

    BASIC(CHARACTER, I8), BASIC(LOGICAL, L32), BASIC(INTEGER, I32), BASIC(REAL, FLOAT), BASIC(DOUBLE_PRECISION, DOUBLE),
    BASIC(COMPLEX, FLOAT_COMPLEX), BASIC(DOUBLE_COMPLEX, DOUBLE_COMPLEX),
    BASIC(LOGICAL1, L8), BASIC(LOGICAL2, L16), BASIC(LOGICAL4, L32), BASIC(LOGICAL8, L64), BASIC(LOGICAL16, L128),
    BASIC(INTEGER1, I8), BASIC(INTEGER2, I16), BASIC(INTEGER4, I32), BASIC(INTEGER8, I64), BASIC(INTEGER16, I128),
    OPAQUE(REAL2, 2), BASIC(REAL4, FLOAT), BASIC(REAL8, DOUBLE), BASIC(REAL16, QUAD),
    OPAQUE(COMPLEX4, 4), BASIC(COMPLEX8, FLOAT_COMPLEX), BASIC(COMPLEX16, DOUBLE_COMPLEX), BASIC(COMPLEX32, QUAD_COMPLEX),

    PAIR(FLOAT_INT, FLOAT_INT, FLOAT, INT), PAIR(DOUBLE_INT, DOUBLE_INT, DOUBLE, INT),
    PAIR(LONG_INT, LONG_INT, LONG, INT), PAIR(2INT, INT_INT, INT, INT), PAIR(SHORT_INT, SHORT_INT, SHORT, INT),
    PAIR(LONG_DOUBLE_INT, LONG_DOUBLE_INT, LONG_DOUBLE, INT), PAIR(2REAL, FLOAT_FLOAT, REAL, REAL),
    PAIR(2DOUBLE_PRECISION, DOUBLE_DOUBLE, DOUBLE_PRECISION, DOUBLE_PRECISION), PAIR(2INTEGER, INT_INT, INTEGER, INTEGER),
};
/* clang-format on */

rp_datatype *rp_byte;

__attribute__((constructor)) static void predefine(void)
{
    static rp_datatype types[RP_LENGTH(descriptions)];
    for (size_t i = 0; i < RP_LENGTH(descriptions); i++) {
        const description *given = &descriptions[i];
        rp_datatype *type = &types[i];
        if (given->value_id) {
            rp_run runs[] = {
                {.type = rp_datatype_numbered(given->value_id), .length = 1, .blocks = 1},
                {rp_datatype_numbered(given->index_id), .displacement = given->index_offset, .length = 1, .blocks = 1}};
            *type = (rp_datatype){.runs = rp_memdup(runs, sizeof runs), .run_count = 2};
            rp_datatype_measure(type);
        } else {
            *type = (rp_datatype){.size = given->size, .true_extent = given->size, .elements = 1, .solid = true};
        }
        rp_datatype_set_bounds(type, 0, given->size);
        type->resized = false;
        type->committed = true;
        type->alignment = given->alignment;
        type->scalar = given->scalar;
        type->element = type;
        type->recipe.combiner = RP_COMBINER_NAMED;
        rp_object_predefine(&type->holder.object, RP_KIND_DATATYPE, given->id);
        rp_name_set(&type->holder, given->name);
    }
    rp_byte = rp_datatype_numbered(RP_ID_BYTE);
}

int rp_datatype_match_size(int class, int size, rp_datatype **type)
{
    static const int candidates[][2] = {
        {RP_TYPECLASS_INTEGER, RP_ID_INTEGER1},  {RP_TYPECLASS_INTEGER, RP_ID_INTEGER2},
        {RP_TYPECLASS_INTEGER, RP_ID_INTEGER4},  {RP_TYPECLASS_INTEGER, RP_ID_INTEGER8},
        {RP_TYPECLASS_INTEGER, RP_ID_INTEGER16}, {RP_TYPECLASS_REAL, RP_ID_REAL4},
        {RP_TYPECLASS_REAL, RP_ID_REAL8},        {RP_TYPECLASS_REAL, RP_ID_REAL16},
        {RP_TYPECLASS_COMPLEX, RP_ID_COMPLEX8},  {RP_TYPECLASS_COMPLEX, RP_ID_COMPLEX16},
        {RP_TYPECLASS_COMPLEX, RP_ID_COMPLEX32}, {RP_TYPECLASS_REAL, RP_ID_REAL2},
        {RP_TYPECLASS_COMPLEX, RP_ID_COMPLEX4},
    };
    for (size_t i = 0; i < RP_LENGTH(candidates); i++) {
        *type = rp_datatype_numbered(candidates[i][1]);
        if (candidates[i][0] == class && (*type)->size == size) return RP_SUCCESS;
    }
    return rp_error(RP_ERR_ARG, "no datatype of that class has %d bytes", size);
}

/* The smallest that gfortran has with that many decimal digits and that decimal range. */
static rp_datatype *fortran_kind(int combiner, int precision, int range)
{
    static const int reals[][4] = {{6, 37, RP_ID_REAL4, RP_ID_COMPLEX8},
                                   {15, 307, RP_ID_REAL8, RP_ID_COMPLEX16},
                                   {18, 4931, RP_ID_LONG_DOUBLE, RP_ID_C_LONG_DOUBLE_COMPLEX},
                                   {33, 4931, RP_ID_REAL16, RP_ID_COMPLEX32}};
    static const int integers[][2] = {
        {2, RP_ID_INTEGER1}, {4, RP_ID_INTEGER2}, {9, RP_ID_INTEGER4}, {18, RP_ID_INTEGER8}, {38, RP_ID_INTEGER16}};
    for (size_t i = 0; combiner == RP_COMBINER_F90_INTEGER && i < RP_LENGTH(integers); i++)
        if (range <= integers[i][0]) return rp_datatype_numbered(integers[i][1]);
    for (size_t i = 0; combiner != RP_COMBINER_F90_INTEGER && i < RP_LENGTH(reals); i++)
        if (precision <= reals[i][0] && range <= reals[i][1])
            return rp_datatype_numbered(reals[i][2 + (combiner == RP_COMBINER_F90_COMPLEX)]);
    return NULL;
}

int rp_datatype_of_kind(int combiner, int precision, int range, rp_datatype **type)
{
    static struct {
        int key[3];
        rp_datatype *type;
    } * made;
    static size_t count;
    for (size_t i = 0; i < count; i++)
        if (made[i].key[0] == combiner && made[i].key[1] == precision && made[i].key[2] == range)
            return *type = made[i].type, RP_SUCCESS;
    rp_datatype *basic =
        precision == RP_UNDEFINED && range == RP_UNDEFINED ? NULL : fortran_kind(combiner, precision, range);
    if (!basic) return rp_error(RP_ERR_ARG, "Fortran has no kind with that precision and range");
    RP_TRY(rp_datatype_build(rp_memdup(&(rp_run){basic, .length = 1, .blocks = 1}, sizeof(rp_run)), 1, type));
    rp_recipe *recipe = &(*type)->recipe;
    (*type)->committed = (*type)->permanent = true;
    (*type)->scalar = basic->scalar;
    recipe->combiner = combiner;
    if (combiner != RP_COMBINER_F90_INTEGER)
        RP_APPEND(recipe->values[RP_RECIPE_INTEGERS], recipe->length[RP_RECIPE_INTEGERS], precision);
    RP_APPEND(recipe->values[RP_RECIPE_INTEGERS], recipe->length[RP_RECIPE_INTEGERS], range);
    RP_APPEND(made, count, (__typeof__(*made)){{combiner, precision, range}, *type});
    return RP_SUCCESS;
}

int rp_datatype_of_pair(const rp_datatype *value, const rp_datatype *index, rp_datatype **type)
{
    *type = NULL;
    for (const description *each = descriptions; each < descriptions + RP_LENGTH(descriptions); each++)
        if (each->value_id == value->holder.object.id && each->index_id == index->holder.object.id)
            *type = rp_datatype_numbered(each->id);
    return RP_SUCCESS;
}
