#include "tools/score/selection.h"

#include "model/numbers.h"
#include "tools/score/bins.h"
#include "tools/score/collisions.h"
#include "tools/sim/species.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* TRK_NONE unless the first `length` characters are a whole number below it, without a sign. */
static uint32_t number_in(const char *text, size_t length)
{
    char *end = NULL;
    const unsigned long long number = strtoull(text, &end, 10);
    return isdigit((unsigned char)*text) && end == text + length && number < TRK_NONE ? (uint32_t)number : TRK_NONE;
}

static uint32_t species_in(const char *text, size_t length)
{
    char name[16];
    snprintf(name, sizeof name, "%.*s", (int)length, text);
    const sim_species species = sim_species_named(name);
    return species == SIM_NO_SPECIES ? number_in(text, length) : (uint32_t)abs(sim_species_pdg(species, 1));
}

static trk_status parse_species(const char *text, selection *chosen, trk_error *error)
{
    for (const char *word = text;; word++) {
        const size_t length = strcspn(word, ",");
        const uint32_t pdg = species_in(word, length);
        if (pdg == TRK_NONE || pdg == 0)
            return trk_misuse(error,
                              "--species needs " SIM_SPECIES_NAMES " or a positive PDG code, each of "
                              "which stands for both charges, not '%.*s'",
                              (int)length, word);
        if (chosen->species_count == MAX_SELECTED_SPECIES)
            return trk_misuse(error, "--species takes at most %d species", MAX_SELECTED_SPECIES);
        chosen->pdg[chosen->species_count++] = pdg;
        word += length;
        if (*word == '\0')
            return TRK_OK;
    }
}

static trk_status parse_eta(const char *text, bool is_absolute, eta_range *range, trk_error *error)
{
    double eta[2] = {0};
    const int count = numbers_read(text, ',', eta, 2);
    *range = count == 2 ? (eta_range){true, eta[0], eta[1]} : (eta_range){true, is_absolute ? 0 : -eta[0], eta[0]};
    if ((count == 1 || count == 2) && range->min < range->max && isfinite(range->max - range->min) &&
        !(is_absolute && eta[0] < 0))
        return TRK_OK;
    return trk_misuse(error, "--%s needs MAX or MIN,MAX, such as 2.5 or 0.9,1.4, not '%s'",
                      is_absolute ? "abs-eta" : "eta", text);
}

static trk_status parse_collision(const char *text, selection *chosen, trk_error *error)
{
    chosen->collision_choice = strcmp(text, "hard") == 0 ? HARDEST_COLLISION : NUMBERED_COLLISION;
    chosen->collision = number_in(text, strlen(text));
    if (chosen->collision_choice == NUMBERED_COLLISION && chosen->collision == TRK_NONE)
        return trk_misuse(error, "--collision needs 'hard' or a collision's number in the truth, not '%s'", text);
    return TRK_OK;
}

trk_status selection_parse(const selection_texts *texts, selection *chosen, trk_error *error)
{
    *chosen = (selection){.species = texts->species};
    if (texts->species)
        TRK_TRY(parse_species(texts->species, chosen, error));
    if (texts->eta)
        TRK_TRY(parse_eta(texts->eta, false, &chosen->eta, error));
    if (texts->abs_eta)
        TRK_TRY(parse_eta(texts->abs_eta, true, &chosen->abs_eta, error));
    return texts->collision ? parse_collision(texts->collision, chosen, error) : TRK_OK;
}

bool selection_is_everything(const selection *chosen)
{
    return chosen->species_count == 0 && !chosen->eta.is_set && !chosen->abs_eta.is_set &&
           chosen->collision_choice == ANY_COLLISION;
}

trk_status selection_for_event(const selection *chosen, const event_match *match, int min_hits, selection *in_event,
                               trk_error *error)
{
    *in_event = *chosen;
    if (chosen->collision_choice != HARDEST_COLLISION)
        return TRK_OK;
    true_collisions collisions;
    const trk_status status = collisions_find(match, min_hits, &collisions, error);
    const true_collision *hardest = status == TRK_OK ? collisions_hardest(&collisions) : NULL;
    in_event->collision = hardest ? hardest->number : TRK_NONE;
    collisions_free(&collisions);
    return status;
}

static bool takes_species(const selection *chosen, const trk_particle *particle)
{
    for (int i = 0; particle && i < chosen->species_count; i++)
        if (llabs(particle->pdg) == chosen->pdg[i])
            return true;
    return chosen->species_count == 0;
}

static bool takes_collision(const selection *in_event, const trk_particle *particle)
{
    return in_event->collision_choice == ANY_COLLISION ||
           (particle && particle->collision != TRK_NONE && particle->collision == in_event->collision);
}

static bool is_within(eta_range range, double eta)
{
    return !range.is_set || (is_at_least(eta, range.min) && is_at_most(eta, range.max));
}

bool selection_takes(const selection *in_event, const trk_particle *particle, double eta)
{
    return takes_species(in_event, particle) && takes_collision(in_event, particle) && is_within(in_event->eta, eta) &&
           is_within(in_event->abs_eta, fabs(eta));
}
