#include "dist/binding.h"
#include "dist/cores.h"
#include "tests/check.h"

#include <stdint.h>
#include <string.h>

enum { MOST_RANKS = 8 };

/* A letter is a GPU's UUID, and a dash none. */
typedef struct {
    const char *seen[MOST_RANKS]; /* by each rank, in the order of its ordinals */
    const char *taken;            /* by each rank */
    int sharers_of_rank_0, idle;
} layout;

static const layout layouts[] = {
    {{"abcd", "abcd", "abcd", "abcd"}, "abcd", 1, 0}, /* mpirun */
    {{"a", "b", "c", "d"}, "abcd", 1, 0},             /* srun --gpus-per-task=1 */
    {{"a", "a", "a", "a"}, "aaaa", 4, 0},             /* one card for all */
    {{"ab", "ab", "ab", "ab", "ab"}, "ababa", 3, 0},  /* more ranks than cards */
    {{"abcd", "abcd"}, "ab", 1, 2},                   /* fewer */
    {{"ab", "cd", "ab", "cd"}, "acbd", 1, 0},         /* each socket's own, ranks dealt in turn */
    {{"ab", "ba"}, "ab", 1, 0},                       /* the same cards in another order */
    {{"ab", "cd"}, "ac", 1, 2},                       /* two cards a task */
    {{"", "a", ""}, "-a-", 0, 0},                     /* CPU ranks among GPU ranks */
    {{"", ""}, "--", 0, 0},
};

static void check_layout(const layout *row)
{
    const int ranks = (int)strlen(row->taken);
    binding_view views[MOST_RANKS] = {0};
    for (int rank = 0; rank < ranks; rank++)
        for (const char *gpu = row->seen[rank]; *gpu; gpu++)
            views[rank].uuids[views[rank].count++][BINDING_UUID_BYTES - 1] = (unsigned char)*gpu;
    int ordinals[MOST_RANKS];
    binding_choose(views, ranks, ordinals);
    char taken[MOST_RANKS + 1] = "";
    for (int rank = 0; rank < ranks; rank++)
        taken[rank] = ordinals[rank] == BINDING_NONE ? '-' : row->seen[rank][ordinals[rank]];
    assert_string_equal(taken, row->taken);
    assert_int_equal(binding_sharers(views, ranks, ordinals, 0), row->sharers_of_rank_0);
    assert_int_equal(binding_idle_gpus(views, ranks, ordinals), row->idle);
}

static void ranks_spread_over_the_gpus_that_they_see(void **state)
{
    for (size_t i = 0; i < COUNT_OF(layouts); i++)
        check_layout(&layouts[i]);
}

static cpu_set_t mask_of(unsigned bits)
{
    cpu_set_t mask;
    CPU_ZERO(&mask);
    for (int core = 0; core < 32; core++)
        if (bits >> core & 1)
            CPU_SET(core, &mask);
    return mask;
}

static void ranks_divide_the_cores_that_they_share(void **state)
{
    const cpu_set_t masks[] = {mask_of(0xfff), mask_of(0xfff), mask_of(0xfff), mask_of(0x7000)};
    assert_int_equal(cores_share(masks, 4, 0), 4);
    assert_int_equal(cores_share(masks, 4, 3), 3);
    assert_int_equal(cores_in_use(masks, 4), 15);
    const cpu_set_t crowded[] = {mask_of(1), mask_of(1), mask_of(1)};
    assert_int_equal(cores_share(crowded, 3, 2), 1);
}

static void cores_are_listed_as_ranges(void **state)
{
    const cpu_set_t mask = mask_of(0xd0f);
    char text[32];
    cores_describe(&mask, text, sizeof text);
    assert_string_equal(text, "0-3,8,10-11");
    cores_describe(&mask, text, 5);
    assert_string_equal(text, "0-3,");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ranks_spread_over_the_gpus_that_they_see),
        cmocka_unit_test(ranks_divide_the_cores_that_they_share),
        cmocka_unit_test(cores_are_listed_as_ranges),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
