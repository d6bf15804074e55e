/* Ambiguity resolution against the sequential algorithm. */
#include "gpu/ambiguity/ambiguity.h"
#include "tests/gpu/device.h"
#include "tests/gpu/input.h"
#include "tools/score/statistics.h"

#include <string.h>

enum { EVENTS = 3, MAX_TRACKS = 6000, STRIDE = 16, EVENT_MEASUREMENTS = 4000 };

/* The same case for the resolver and for the reference, which each set the fates. */
typedef struct {
    trk_ambiguity_config config;
    uint32_t count, event_offset[EVENTS + 1];
    trk_candidate tracks[MAX_TRACKS];
    uint32_t hits[MAX_TRACKS][STRIDE];
} contest;

static contest parallel, sequential;

/* Few fits, so that exact ties are common, and with p-values far apart, so that rounding decides nothing. */
static const struct {
    float chi2;
    uint16_t ndf;
} FITS[] = {{2, 7}, {5, 8}, {9, 9}, {4, 2}, {30, 15}, {30, 4}, {400, 11}};

static void add_track(contest *c, uint32_t event, uint32_t hit_count, uint32_t first, uint32_t span, sim_random *random)
{
    const uint32_t fit = random_below(random, COUNT_OF(FITS));
    c->tracks[c->count] = (trk_candidate){.score = (float)random_below(random, 20) - 5,
                                          .chi2 = FITS[fit].chi2,
                                          .ndf = FITS[fit].ndf,
                                          .event = (uint16_t)event,
                                          .hit_count = (uint8_t)hit_count,
                                          .fate = random_below(random, 20) ? TRK_SEED_KEPT : TRK_SEED_NO_TRACK};
    for (uint32_t place = 0, taken = 0; taken < hit_count; place++)
        if (random_below(random, span - place) < hit_count - taken)
            c->hits[c->count][taken++] =
                (event * EVENT_MEASUREMENTS + first + place) | (random_below(random, 10) ? 0 : HIT_MERGED);
    c->count++;
    for (uint32_t later = event + 1; later <= EVENTS; later++)
        c->event_offset[later] = c->count;
}

static void resolve(contest *c)
{
    trk_stream stream;
    open_stream(&stream);
    trk_config config = trk_config_default();
    config.ambiguity = c->config;
    const trk_batch batch = {.stream = &stream,
                             .config = &config,
                             .plan.events = EVENTS,
                             .faults = arena_take_filled(&stream, EVENTS * sizeof(uint32_t), 0xff)};
    const uint32_t *offsets = to_device(&stream, c->event_offset, sizeof c->event_offset);
    const trk_candidates candidates = {.items = to_device(&stream, c->tracks, sizeof c->tracks),
                                       .hits = to_device(&stream, c->hits, sizeof c->hits),
                                       .stride = STRIDE,
                                       .count = counted(offsets + EVENTS, MAX_TRACKS),
                                       .event_offset = offsets};
    ambiguity_run(&batch, &candidates, ARENA_ZEROS(batch.stream, uint32_t, EVENTS * EVENT_MEASUREMENTS),
                  EVENTS * EVENT_MEASUREMENTS);
    from_device(&stream, c->tracks, candidates.items, sizeof c->tracks);
    close_stream(&stream);
}

static bool is_kept(const contest *c, uint32_t track)
{
    return c->tracks[track].fate == TRK_SEED_KEPT;
}

static bool may_share(const contest *c, uint32_t hit)
{
    return hit & HIT_MERGED && c->config.max_shared > 0;
}

/* A measurement is the best-scored track's, and of equals the first one's. */
static void drop_losers(contest *c)
{
    static uint32_t owner[EVENTS * EVENT_MEASUREMENTS];
    memset(owner, 0xff, sizeof owner);
    for (uint32_t track = 0; track < c->count; track++)
        for (int i = 0; is_kept(c, track) && i < c->tracks[track].hit_count; i++) {
            uint32_t *holder = &owner[hit_measurement(c->hits[track][i])];
            if (*holder == TRK_NONE || c->tracks[track].score > c->tracks[*holder].score)
                *holder = track;
        }
    for (uint32_t track = 0; track < c->count; track++) {
        int own = 0, lost = 0, borrowed = 0;
        for (int i = 0; i < c->tracks[track].hit_count; i++) {
            const uint32_t hit = c->hits[track][i];
            ++*(owner[hit_measurement(hit)] == track ? &own : may_share(c, hit) ? &borrowed : &lost);
        }
        const bool is_a_copy = borrowed > 0 && (own < 3 || 2 * own < borrowed);
        if (is_kept(c, track) && ((float)lost > c->config.max_lost * (float)(own + lost) || is_a_copy))
            c->tracks[track].fate = TRK_SEED_AMBIGUOUS;
    }
}

static uint32_t worst_track(const contest *c, const int *users, const double *p_values)
{
    uint32_t worst = TRK_NONE;
    double highest = 0;
    for (uint32_t track = 0; track < c->count; track++) {
        int shared = 0;
        for (int i = 0; is_kept(c, track) && i < c->tracks[track].hit_count; i++)
            shared += users[hit_measurement(c->hits[track][i])] > 1 && !may_share(c, c->hits[track][i]);
        const double fraction = (double)shared / c->tracks[track].hit_count;
        if (shared > c->config.max_shared &&
            (fraction > highest || (fraction == highest && p_values[track] <= p_values[worst]))) {
            worst = track;
            highest = fraction;
        }
    }
    return worst;
}

static void resolve_sequentially(contest *c)
{
    static int users[EVENTS * EVENT_MEASUREMENTS];
    static double p_values[MAX_TRACKS];
    memset(users, 0, sizeof users);
    for (uint32_t track = 0; track < c->count; track++) {
        p_values[track] = chi2_p_value(c->tracks[track].chi2, c->tracks[track].ndf);
        if (c->tracks[track].hit_count < c->config.min_measurements)
            c->tracks[track].fate = TRK_SEED_NO_TRACK;
    }
    drop_losers(c);
    for (uint32_t track = 0; track < c->count; track++)
        for (int i = 0; is_kept(c, track) && i < c->tracks[track].hit_count; i++)
            users[hit_measurement(c->hits[track][i])]++;
    for (uint32_t worst; (worst = worst_track(c, users, p_values)) != TRK_NONE;) {
        c->tracks[worst].fate = TRK_SEED_AMBIGUOUS;
        for (int i = 0; i < c->tracks[worst].hit_count; i++)
            users[hit_measurement(c->hits[worst][i])]--;
    }
}

/* Returns how many tracks stay. */
static uint32_t check_contest(void)
{
    sequential = parallel;
    resolve(&parallel);
    resolve_sequentially(&sequential);
    uint32_t kept = 0;
    for (uint32_t track = 0; track < parallel.count; track++) {
        assert_int_equal(parallel.tracks[track].fate, sequential.tracks[track].fate);
        kept += is_kept(&parallel, track);
    }
    return kept;
}

static void begin_contest(int min_measurements, int max_shared, float max_lost)
{
    memset(&parallel, 0, sizeof parallel);
    parallel.config = trk_config_default().ambiguity;
    parallel.config.min_measurements = min_measurements;
    parallel.config.max_shared = max_shared;
    parallel.config.max_lost = max_lost;
}

static void check_random_contests(float max_lost)
{
    for (int seed = 0; seed < 24; seed++) {
        sim_random random = sim_random_stream(1, seed);
        begin_contest(3 + seed % 3, seed % 4, max_lost);
        for (uint32_t event = 0; event < EVENTS; event += 1 + seed % 2) {
            const uint32_t tracks = 100 + random_below(&random, seed < 2 ? 1500 : 300);
            const uint32_t crowd = 100 + random_below(&random, 2 * tracks);
            for (uint32_t i = 0; i < tracks; i++)
                add_track(&parallel, event, 3 + random_below(&random, 12), random_below(&random, crowd), 40, &random);
        }
        assert_in_range(check_contest(), 10, parallel.count * 3 / 4);
    }
}

static void random_tracks_with_exact_ties_end_as_in_the_sequential_algorithm(void **state)
{
    check_random_contests(1);
}

static void tracks_that_lose_too_much_to_better_ones_drop_out_first(void **state)
{
    check_random_contests(0.4F);
}

static void of_thousands_on_the_same_few_hits_one_stays(void **state)
{
    sim_random random = sim_random_stream(2, 0);
    begin_contest(3, 0, 1);
    for (int i = 0; i < 3000; i++)
        add_track(&parallel, 1, 6, 0, 8, &random);
    assert_int_equal(check_contest(), 1);
}

static void no_tracks_are_no_problem(void **state)
{
    begin_contest(3, 0, 1);
    resolve(&parallel);
    memset(&sequential, 0, sizeof sequential);
    assert_memory_equal(parallel.tracks, sequential.tracks, sizeof parallel.tracks);
}

int main(void)
{
    test_device();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_tracks_with_exact_ties_end_as_in_the_sequential_algorithm),
        cmocka_unit_test(tracks_that_lose_too_much_to_better_ones_drop_out_first),
        cmocka_unit_test(of_thousands_on_the_same_few_hits_one_stays),
        cmocka_unit_test(no_tracks_are_no_problem),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
