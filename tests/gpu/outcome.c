#include "tests/gpu/outcome.h"

#include "tests/gpu/device.h"

outcome score_run(trk_detector detector, const char *preset_name, sim_options options, uint32_t events)
{
    const trk_config config = preset(preset_name);
    sim_batch batch = simulate(&detector, &options, events);
    trk_results results = reconstruct(&detector, &config, &batch.events);
    scorer s = {.options = SCORE_DEFAULTS};
    assert_ok(score_add_events(&s, &detector, &results, batch.truth, &error));
    assert_int_equal(s.bad_events, 0);
    outcome out = {.figures = score_get_figures(&s)};
    for (int i = 0; i < PERIGEE_COUNT; i++)
        out.pulls[i] = fits_pulls(&s.fits, i);
    print_message("efficiency %.3f %.3f %.3f, fakes %.4f, duplicates %.4f, pulls %.2f %.2f %.2f %.2f %.2f\n",
                  out.figures.efficiency[0], out.figures.efficiency[1], out.figures.efficiency[2],
                  out.figures.fake_rate, out.figures.duplicate_rate, out.pulls[0].width, out.pulls[1].width,
                  out.pulls[2].width, out.pulls[3].width, out.pulls[4].width);
    score_free(&s);
    trk_results_free(&results);
    sim_batch_free(&batch);
    trk_detector_free(&detector);
    return out;
}
