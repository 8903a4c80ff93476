/*
 * What `density` learns: the hits to be expected from a page per unit of time held, by its class
 * of history and its age (after LHD: Beckmann, Chen and Cidon, NSDI 2018).
 */
#ifndef SHM_POLICY_DENSITY_H
#define SHM_POLICY_DENSITY_H

#include "shm/base/layout.h"
#include "shm/base/primitives.h"

/* Racing additions may lose one; the model does not mind. */
static inline void density_add(_Atomic float *sum, float amount)
{
	POKE(*sum, PEEK(*sum) + amount);
}

/* Computes the values from the counts, and lets the counts fade. */
void density_learn(struct density_model *model);
/* Clears the counts, so that the values follow from the prior alone. */
void density_forget(struct density_model *model);

#endif
