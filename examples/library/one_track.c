/* Describes a small pixel barrel to libtrkmpi, lights the cells that one particle crosses, and prints its track and
 * where that meets a calorimeter.
 *
 *     cc one_track.c $(pkg-config --cflags --libs trkmpi) -lm
 */
#include <trkmpi.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { LAYERS = 8, STAVES = 24, MODULES = LAYERS * STAVES };
static const double pi = 3.14159265358979, field = 2, pitch = 0.05, half_length = 400;

static void check(trkmpi_status status)
{
    if (status != TRKMPI_OK) {
        fprintf(stderr, "one_track: %s\n", trkmpi_last_error());
        exit(EXIT_FAILURE);
    }
}

static double layer_radius(int layer)
{
    return 40.0 * (layer + 1);
}

/* A whole number of cells, and wide enough to leave no gap between staves. */
static double half_width(int layer)
{
    return ceil(layer_radius(layer) * tan(pi / STAVES));
}

/* Each layer is a ring of flat staves, with u along phi, v along z and w outwards. */
static trkmpi_detector *make_detector(void)
{
    static uint64_t id[MODULES];
    static uint32_t layer[MODULES];
    static float center[MODULES][3], rotation[MODULES][3][3], half_u[MODULES][2], half_v[MODULES], size[MODULES][2];
    for (int m = 0; m < MODULES; m++) {
        const int ring = m / STAVES;
        const double c = cos(2 * pi * m / STAVES), s = sin(2 * pi * m / STAVES);
        id[m] = m;
        layer[m] = ring;
        center[m][0] = layer_radius(ring) * c;
        center[m][1] = layer_radius(ring) * s;
        rotation[m][0][0] = -s;
        rotation[m][0][1] = c;
        rotation[m][1][2] = 1;
        rotation[m][2][0] = c;
        rotation[m][2][1] = s;
        half_u[m][0] = half_u[m][1] = half_width(ring);
        half_v[m] = half_length;
        size[m][0] = size[m][1] = pitch;
    }

    trkmpi_detector *detector;
    const size_t n = MODULES;
    check(trkmpi_detector_create(n, &detector));
    check(trkmpi_detector_set_column(detector, "geometry_id", TRKMPI_UINT64, id, n));
    check(trkmpi_detector_set_column(detector, "layer", TRKMPI_UINT32, layer, n));
    check(trkmpi_detector_set_column(detector, "center", TRKMPI_FLOAT32, center, 3 * n));
    check(trkmpi_detector_set_column(detector, "rotation", TRKMPI_FLOAT32, rotation, 9 * n));
    check(trkmpi_detector_set_column(detector, "half_u", TRKMPI_FLOAT32, half_u, 2 * n));
    check(trkmpi_detector_set_column(detector, "half_v", TRKMPI_FLOAT32, half_v, n));
    check(trkmpi_detector_set_column(detector, "pitch", TRKMPI_FLOAT32, size, 2 * n));
    check(trkmpi_detector_set_constant_field(detector, (double[]){0, 0, field}));
    return detector;
}

typedef struct {
    uint32_t module[LAYERS];
    uint16_t channel0[LAYERS], channel1[LAYERS];
    float activation[LAYERS];
} event_cells;

/* One cell a layer, along the helix of a positive particle from the origin. */
static event_cells make_event(double pt, double phi, double eta)
{
    const double diameter = 2 * pt / (0.299792458e-3 * field);
    event_cells cells;
    for (int layer = 0; layer < LAYERS; layer++) {
        const double radius = layer_radius(layer);
        const int stave = (int)lround((phi - asin(radius / diameter)) * STAVES / (2 * pi));
        double u = 0, half_turn = 0;
        for (int i = 0; i < 5; i++) { /* from the layer's cylinder to the stave's plane */
            half_turn = asin(hypot(radius, u) / diameter);
            u = radius * tan(phi - half_turn - 2 * pi * stave / STAVES);
        }
        cells.module[layer] = layer * STAVES + (stave + STAVES) % STAVES;
        cells.channel0[layer] = (uint16_t)((u + half_width(layer)) / pitch);
        cells.channel1[layer] = (uint16_t)((diameter * half_turn * sinh(eta) + half_length) / pitch);
        cells.activation[layer] = 1;
    }
    return cells;
}

/* A calorimeter's face at x = 1000 mm, with u along y and v along z. */
static void print_impact(trkmpi_tracker *tracker, const float *parameters, const float *covariance)
{
    const float face[9] = {1000, 0, 0, 0, 1, 0, 0, 0, 1};
    float there[5], errors[15];
    uint8_t outcome;
    check(trkmpi_propagate_to_planes(tracker, 0, 1, parameters, covariance, NULL, face, TRKMPI_FORWARD, there, errors,
                                     NULL, &outcome));
    if (outcome == TRKMPI_REACHED)
        printf("calorimeter: u %.0f +- %.1f mm, v %.0f +- %.1f mm\n", there[0], sqrtf(errors[0]), there[1],
               sqrtf(errors[2]));
}

static void print_tracks(trkmpi_tracker *tracker, const trkmpi_results *results)
{
    const void *parameters, *covariance, *offsets;
    size_t tracks;
    check(trkmpi_results_column(results, "tracks/parameters", TRKMPI_FLOAT32, &parameters, &tracks, NULL));
    check(trkmpi_results_column(results, "tracks/covariance", TRKMPI_FLOAT32, &covariance, NULL, NULL));
    check(trkmpi_results_column(results, "tracks/hit_offset", TRKMPI_UINT64, &offsets, NULL, NULL));
    const uint64_t *hit_offset = offsets;
    for (size_t i = 0; i < tracks; i++) {
        const float *track = (const float *)parameters + 5 * i;
        const double phi = track[2], theta = track[3], q_over_p = track[4];
        printf("%d hits, q pT %+.1f GeV, phi %.2f, eta %.2f\n", (int)(hit_offset[i + 1] - hit_offset[i]),
               sin(theta) / q_over_p, phi, -log(tan(theta / 2)));
        print_impact(tracker, track, (const float *)covariance + 15 * i);
    }
}

int main(void)
{
    trkmpi_detector *detector = make_detector();
    trkmpi_config *config;
    trkmpi_tracker *tracker;
    trkmpi_results *results;
    check(trkmpi_config_create("standard", &config));
    check(trkmpi_config_set(config, "fit.mass=0.10566"));
    check(trkmpi_tracker_create(detector, config, trkmpi_gpu_count() ? 0 : TRKMPI_CPU, 1, 0, &tracker));
    check(trkmpi_results_create(0, &results));

    const event_cells cells = make_event(2.0, 0.5, 0.3);
    const uint64_t offset[] = {0, LAYERS};
    check(trkmpi_reconstruct_cells(tracker, 0, 1, offset, cells.module, cells.channel0, cells.channel1,
                                   cells.activation, results));
    print_tracks(tracker, results);

    trkmpi_results_destroy(results);
    trkmpi_tracker_destroy(tracker);
    trkmpi_config_destroy(config);
    trkmpi_detector_destroy(detector);
    return EXIT_SUCCESS;
}
