/* The model that the density policy learns. No lock guards it: all of it is hints. */
#include "shm/policy/density.h"

#include "shm/policy/history.h"

#define PRIOR_WEIGHT 8.0F
#define NEIGHBOUR_WEIGHT 0.3F
#define FADING 0.98F

/*
 * Lists the classes that differ by one step in gap or in uses. They lend their counts to this one.
 */
static uint32_t neighbours(uint32_t class, uint32_t *near)
{
	uint32_t gap = class % GAP_BANDS;
	uint32_t count = 0;

	if (class == 0)
		return 0;
	if (gap > 0)
		near[count++] = class - 1;
	if (gap < GAP_BANDS - 1)
		near[count++] = class + 1;
	if (class >= 2 * GAP_BANDS)
		near[count++] = class - GAP_BANDS;
	if (class + GAP_BANDS < HISTORY_CLASSES)
		near[count++] = class + GAP_BANDS;
	return count;
}

/* Computes for each age the chance that a page passes it unused, and the time then spent in it. */
static void estimate(const struct density_model *model, uint32_t class, float *stay, float *held)
{
	uint32_t near[4];
	uint32_t count = neighbours(class, near);
	float usual_gap = unlog_time(16 * (class % GAP_BANDS) + 8);

	for (uint32_t age = 0; age < AGE_BANDS; age++) {
		float from = unlog_time(8 * age);
		float width = unlog_time(8 * age + 8) - from;
		float middle = from + width / 2;
		float prior = class ? 4 / (usual_gap + middle) : 0.05F / (1 + middle);
		float reuses = PEEK(model->reuses[class * AGE_BANDS + age]);
		float exposure = PEEK(model->exposure[class * AGE_BANDS + age]);

		reuses += PRIOR_WEIGHT * width * prior;
		exposure += PRIOR_WEIGHT * width;
		for (uint32_t i = 0; i < count; i++) {
			uint32_t cell = near[i] * AGE_BANDS + age;

			reuses += NEIGHBOUR_WEIGHT * PEEK(model->reuses[cell]);
			exposure += NEIGHBOUR_WEIGHT * PEEK(model->exposure[cell]);
		}
		stay[age] = exposure / (exposure + width * reuses);
		held[age] = width * stay[age];
	}
}

/* Returns the best ratio of hits to time held, over all the ages at which to evict the page. */
static float best_ratio(const float *stay, const float *held, uint32_t from)
{
	float alive = 1;
	float time = 0;
	float best = 0;

	for (uint32_t age = from; age < AGE_BANDS; age++) {
		time += alive * held[age];
		alive *= stay[age];

		float ratio = (1 - alive) / time;

		best = ratio > best ? ratio : best;
	}
	return best;
}

/* A count that has all but gone becomes 0, since arithmetic on denormals is slow. */
static void fade(_Atomic float *count)
{
	float value = PEEK(*count);

	if (value != 0)
		POKE(*count, value > 1e-6F && value < 1e30F ? value * FADING : 0);
}

void density_learn(struct density_model *model)
{
	/* A page without a gap is in class 0. */
	for (uint32_t class = 0; class < HISTORY_CLASSES; class = class ? class + 1 : GAP_BANDS) {
		float stay[AGE_BANDS];
		float held[AGE_BANDS];

		estimate(model, class, stay, held);
		for (uint32_t age = 0; age < AGE_BANDS; age++)
			POKE(model->values[class * AGE_BANDS + age], best_ratio(stay, held, age));
	}
	for (uint32_t cell = 0; cell < MODEL_CELLS; cell++) {
		fade(&model->reuses[cell]);
		fade(&model->exposure[cell]);
	}
}

void density_forget(struct density_model *model)
{
	for (uint32_t cell = 0; cell < MODEL_CELLS; cell++) {
		POKE(model->reuses[cell], 0);
		POKE(model->exposure[cell], 0);
	}
	density_learn(model);
}
