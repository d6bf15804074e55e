#include "tests/sim/support.h"

#include <string.h>

static const char *const silicon[] = {"barrel-endcap", "stereo"};

enum { MAX_LAYERS = 200, TRACKS = 4000 };

/* The hits that one particle left in each layer, starting at *next, which moves on to the next particle's. */
static void count_by_layer(const trk_detector *detector, const trk_truth *truth, int32_t particle, uint32_t *next,
                           int hits[MAX_LAYERS])
{
    memset(hits, 0, MAX_LAYERS * sizeof *hits);
    for (; *next < truth->hit_count && truth->hits[*next].particle == particle; ++*next)
        hits[detector->modules[truth->hits[*next].module].layer]++;
}

typedef struct {
    double r_min, r_max, z_min, z_max; /* of the modules' centres */
    int sensors;                       /* that a track must cross */
} layer_extent;

static layer_extent extent_of(const trk_detector *detector, uint32_t layer)
{
    layer_extent extent = {INFINITY, 0, INFINITY, -INFINITY, 0};
    for (uint32_t row = 0; row < detector->module_count; row++) {
        const trk_module *module = &detector->modules[row];
        const double r = hypotf(module->center[0], module->center[1]), z = module->center[2];
        if (module->layer == layer)
            extent = (layer_extent){fmin(extent.r_min, r), fmax(extent.r_max, r), fmin(extent.z_min, z),
                                    fmax(extent.z_max, z), trk_module_channels(module, 1) == 1 ? 2 : 1};
    }
    return extent;
}

static bool aims_at(const trk_particle *particle, const layer_extent *layer)
{
    const double cot_theta = particle->momentum[2] / hypot(particle->momentum[0], particle->momentum[1]);
    if (layer->z_min * layer->z_max < 0)
        return fabs(particle->vertex[2] + layer->r_max * cot_theta) < layer->z_max;
    const double r = (layer->z_min - particle->vertex[2]) / cot_theta;
    return r > layer->r_min && r < layer->r_max;
}

static void silicon_layers_are_hermetic_with_small_overlaps(void **state)
{
    for (int d = 0; d < 2; d++) {
        const sim_world *world = built_in_world(silicon[d]);
        const trk_detector *detector = world->detector;
        const uint32_t last_layer = detector->modules[detector->module_count - 1].layer;
        layer_extent extents[MAX_LAYERS];
        for (uint32_t layer = 1; layer <= last_layer; layer++)
            extents[layer] = extent_of(detector, layer);
        const sim_options options = muon_gun(10, TRACKS, -4, 4);
        sim_batch batch = simulate_in(world, &options, 1);
        sample gaps = {0}, overlap = {0}, short_tracks = {0};
        uint32_t next = 0;
        for (int32_t particle = 0; particle < TRACKS; particle++) {
            int hits[MAX_LAYERS], layers = 0;
            count_by_layer(detector, batch.truth, particle, &next, hits);
            for (uint32_t layer = 1; layer <= last_layer; layer++) {
                layers += hits[layer] > 0;
                if (aims_at(&batch.truth->particles[particle], &extents[layer])) {
                    sample_add(&gaps, hits[layer] < extents[layer].sensors);
                    sample_add(&overlap, (double)hits[layer] / extents[layer].sensors - 1);
                }
            }
            sample_add(&short_tracks, layers < 4);
        }
        assert_true(gaps.count > 6 * TRACKS);
        assert_near(sample_mean(&gaps), 0, 1e-4);
        assert_near(sample_mean(&overlap), 0.25, 0.1);
        assert_near(sample_mean(&short_tracks), 0, 0);
        sim_batch_free(&batch);
    }
}

static bool is_at_edge(const trk_module *module, int axis, uint32_t channel)
{
    const uint32_t channels = trk_module_channels(module, axis);
    return channels > 1 && (channel == 0 || channel + 1 == channels);
}

/* The weighted mean of an event's cells on one module. False if there are none, or some at the module's edge. */
static bool centroid(const trk_events *events, uint32_t event, uint32_t row, const trk_module *module, int axis,
                     double *position)
{
    double charge = 0, moment = 0;
    for (uint64_t i = events->offset[event]; i < events->offset[event + 1]; i++) {
        if (events->module[i] != row)
            continue;
        const uint32_t channel = axis ? events->channel1[i] : events->channel0[i];
        if (is_at_edge(module, 0, events->channel0[i]) || is_at_edge(module, 1, events->channel1[i]) ||
            trk_module_channels(module, axis) == 1)
            return false;
        charge += events->activation[i];
        moment += events->activation[i] * (channel + 0.5);
    }
    *position = moment / charge * module->pitch[axis] - trk_module_half_size(module, axis) + module->shift[axis];
    return charge > 0;
}

static void check_cluster_pulls(const char *name, uint32_t tracks)
{
    const sim_world *world = built_in_world(name);
    const sim_options options = muon_gun(20, 1, -sim_detector_eta_max(name), sim_detector_eta_max(name));
    sim_batch batch = simulate_in(world, &options, tracks);
    for (int axis = 0; axis < 2; axis++) {
        sample pulls = {0};
        for (uint32_t event = 0; event < tracks; event++) {
            for (uint32_t i = 0; i < batch.truth[event].hit_count; i++) {
                const trk_true_hit *hit = &batch.truth[event].hits[i];
                const trk_module *module = &world->detector->modules[hit->module];
                double position = 0;
                if (centroid(&batch.events, event, hit->module, module, axis, &position))
                    sample_add(&pulls, (position - hit->local[axis]) / module->resolution[axis]);
            }
        }
        assert_near(sample_mean(&pulls), 0, 0.03);
        assert_near(sample_rms(&pulls), 1, 0.05);
    }
    sim_batch_free(&batch);
}

static void resolutions_are_the_rms_of_the_weighted_mean(void **state)
{
    check_cluster_pulls("barrel-endcap", TRACKS);
    check_cluster_pulls("stereo", TRACKS);
    check_cluster_pulls("tpc", 150);
}

static void tpc_tracks_cross_its_rows_and_both_planes_of_its_chambers(void **state)
{
    const sim_world *world = built_in_world("tpc");
    const sim_options options = muon_gun(2, 300, -0.9, 0.9);
    sim_batch batch = simulate_in(world, &options, 1);
    sample rows = {0}, chambers = {0};
    uint32_t next = 0;
    for (int32_t particle = 0; particle < 300; particle++) {
        int hits[MAX_LAYERS];
        count_by_layer(world->detector, batch.truth, particle, &next, hits);
        for (int layer = 1; layer <= 152; layer++)
            sample_add(&rows, hits[layer] == 1);
        for (int layer = 153; layer <= 158; layer++)
            sample_add(&chambers, hits[layer] == 2);
    }
    assert_near(sample_mean(&rows), 0.93, 0.03); /* the rest falls between sectors */
    assert_near(sample_mean(&chambers), 0.93, 0.04);
    sim_batch_free(&batch);
}

static void built_in_detectors_are_valid(void **state)
{
    trk_error error;
    assert_int_equal(trk_detector_check(built_in_world("barrel-endcap")->detector, &error), TRK_OK);
    assert_int_equal(trk_detector_check(built_in_world("stereo")->detector, &error), TRK_OK);
    assert_int_equal(trk_detector_check(built_in_world("tpc")->detector, &error), TRK_OK);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(built_in_detectors_are_valid),
        cmocka_unit_test(silicon_layers_are_hermetic_with_small_overlaps),
        cmocka_unit_test(resolutions_are_the_rms_of_the_weighted_mean),
        cmocka_unit_test(tpc_tracks_cross_its_rows_and_both_planes_of_its_chambers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
