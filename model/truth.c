#include "model/truth.h"

#include <stdlib.h>

void trk_truth_free(trk_truth *truth)
{
    free(truth->particles);
    free(truth->hits);
    *truth = (trk_truth){0};
}
