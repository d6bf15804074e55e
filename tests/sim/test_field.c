#include "tests/sim/support.h"

static const trk_field solenoid = {
    .kind = TRK_FIELD_SOLENOID, .value = {0, 0, 2}, .center = {10, -20, 30}, .half_length = 2620, .radius = 1210};

/* The field of the coil's current sheet at (r, 0, z) from its centre, in arbitrary units. */
static dvec biot_savart(double r, double z)
{
    enum { LOOPS = 400, PIECES = 100 };
    dvec b = {0};
    for (int loop = 0; loop < LOOPS; loop++) {
        for (int piece = 0; piece < PIECES; piece++) {
            const double phi = 2 * M_PI * piece / PIECES;
            const double loop_z = solenoid.half_length * ((2.0 * loop + 1) / LOOPS - 1);
            const dvec apart = {r - solenoid.radius * cos(phi), -solenoid.radius * sin(phi), z - loop_z};
            b = dvec_step(b, pow(dvec_norm(apart), -3), dvec_cross((dvec){-sin(phi), cos(phi), 0}, apart));
        }
    }
    return b;
}

static void solenoid_follows_biot_and_savart(void **state)
{
    const double tesla = 2 / biot_savart(0, 0).z;
    for (int r = 0; r <= 400; r += 200) {
        for (int z = -3000; z <= 3000; z += 750) {
            double b[3];
            trk_field_at(&solenoid, (double[3]){10 + 0.6 * r, -20 + 0.8 * r, 30 + z}, b);
            const dvec expected = dvec_scale(tesla, biot_savart(r, z));
            assert_near(b[0], 0.6 * expected.x, 1e-3);
            assert_near(b[1], 0.8 * expected.x, 1e-3);
            assert_near(b[2], expected.z, 3e-3);
        }
    }
}

static void solenoid_stays_bounded_far_outside(void **state)
{
    double b[3];
    trk_field_at(&solenoid, (double[3]){1e6, 0, 2000}, b);
    assert_near(hypot(b[0], b[2]), 0, 3);
}

static void rz_map_interpolates_and_holds_its_edge(void **state)
{
    float map[] = {0, 1, 0, 2, 0, 3, /* r = 100: */ 0.5F, 2, 0.5F, 3, 0.5F, 4};
    trk_field field = {TRK_FIELD_RZ_MAP, .points = {2, 3, 1}, .min = {0, -10}, .max = {100, 10}, .map = map};
    double b[3];
    trk_field_at(&field, (double[3]){0, -50, 5}, b);
    assert_near(b[0], 0, 1e-12);
    assert_near(b[1], -0.25, 1e-12);
    assert_near(b[2], 3, 1e-12);
    sim_scale_field(&field, -2);
    trk_field_at(&field, (double[3]){900, 0, 900}, b);
    assert_near(b[0], -1, 1e-12);
    assert_near(b[2], -8, 1e-12);
}

static void xyz_map_reproduces_a_linear_field(void **state)
{
    float map[2][3][4][3];
    for (int x = 0; x < 2; x++)
        for (int y = 0; y < 3; y++)
            for (int z = 0; z < 4; z++)
                for (int axis = 0; axis < 3; axis++)
                    map[x][y][z][axis] = (float)(x + 2 * y + 4 * z + 8 * axis);
    const trk_field field = {TRK_FIELD_XYZ_MAP, .points = {2, 3, 4}, .max = {1, 2, 3}, .map = &map[0][0][0][0]};
    double b[3];
    trk_field_at(&field, (double[3]){0.5, 1.25, 2.75}, b);
    for (int axis = 0; axis < 3; axis++)
        assert_near(b[axis], 14 + 8 * axis, 1e-12);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(solenoid_follows_biot_and_savart),
        cmocka_unit_test(solenoid_stays_bounded_far_outside),
        cmocka_unit_test(rz_map_interpolates_and_holds_its_edge),
        cmocka_unit_test(xyz_map_reproduces_a_linear_field),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
