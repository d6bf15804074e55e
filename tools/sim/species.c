#include "tools/sim/species.h"

#include <string.h>

static const struct {
    const char *name;
    double mass;          /* GeV */
    int32_t positive_pdg; /* the code of the one with positive charge */
} known[SIM_SPECIES_END] = {
    [SIM_ELECTRON] = {"electron", 0.000510999, -11},
    [SIM_MUON] = {"muon", 0.105658, -13},
    [SIM_PION] = {"pion", 0.139570, 211},
    [SIM_KAON] = {"kaon", 0.493677, 321},
    [SIM_PROTON] = {"proton", 0.938272, 2212},
};

sim_species sim_species_named(const char *name)
{
    for (sim_species species = SIM_ELECTRON; species < SIM_SPECIES_END; species++)
        if (strcmp(name, known[species].name) == 0)
            return species;
    return SIM_NO_SPECIES;
}

double sim_species_mass(sim_species species)
{
    return known[species].mass;
}

int32_t sim_species_pdg(sim_species species, double charge)
{
    return charge > 0 ? known[species].positive_pdg : -known[species].positive_pdg;
}
