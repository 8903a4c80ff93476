/*
 * The scored policies: density, lru and lru2.
 *
 * A miss weighs a batch of candidates under a hand and, except under lru, the buffer filled a short
 * while ago. It evicts the one of least value. Except under lru, an evicted page's history goes to
 * a table of ghosts, and comes back with the page. The three differ in what a history is worth. No
 * lock is taken: all of the state is hints.
 */
#include "shm/policy/density.h"
#include "shm/policy/history.h"
#include "shm/policy/methods.h"

#include <float.h>

#define CANDIDATES 16
/* Hits see the time move this often while as many pages miss as the pool holds. */
#define TICKS 256
#define STUDIED 2048  /* The model learns from at least this many buffers and ghost buckets. */
#define MOST_PICKED 8 /* The most picked from one batch, when looking ahead. */
#define BURST_SHARE 32
#define ONCE_SHARE 0.25F
#define RING_VALUE 1e6F

/* The state that one call works with, read once. */
struct view {
	const struct policy *policy;
	struct density_model *model;
	uint32_t kind;
	uint32_t size;
	uint32_t scale;
	uint32_t now;
	uint32_t window;    /* How long a new page is on trial. */
	uint32_t unstudied; /* A mask: the model learns from the indexes that have none of it. */
};

static struct view view_of(const struct policy *policy)
{
	struct policy_state *state = policy->state;
	uint32_t size = policy_size(policy);

	return (struct view){
		.policy = policy,
		.model = &state->model,
		.kind = PEEK(state->kind),
		.size = size,
		.scale = PEEK(state->scale),
		.now = PEEK(state->hit_clock),
		.window = size >= 2 * TRIAL_SHARE ? size / TRIAL_SHARE : 2,
		.unstudied = (1U << (31 - __builtin_clz(size / STUDIED | 1))) - 1,
	};
}

static bool studies(const struct view *view, uint32_t index)
{
	return view->kind == POLICY_DENSITY && !(index & view->unstudied);
}

static void scored_select(const struct policy *policy)
{
	POKE(policy->state->hit_clock, PEEK(policy->state->now));
	density_forget(&policy->state->model);
}

/* Returns the history after another use. Except under lru2, uses close together count as one. */
static uint64_t used_again(const struct view *view, uint64_t history)
{
	uint32_t age = history_age(history, view->now);
	uint32_t gap = history_gap(history);
	uint32_t uses = history_uses(history);

	if (view->kind == POLICY_LRU2 || (age >= 2 && age >= view->size / BURST_SHARE)) {
		uint32_t latest = log_time(age, view->scale);

		gap = uses && view->kind == POLICY_DENSITY ? (gap + latest) / 2 : latest;
		uses += uses < MAX_USES;
	}
	return history_make(view->now, gap, uses);
}

static void scored_use(const struct policy *policy, struct buffer *buffer)
{
	struct view view = view_of(policy);
	uint64_t history = history_of(buffer);

	POKE(buffer->history, history & HISTORY_RING_ONLY ? history_make(view.now, 0, 0)
							  : used_again(&view, history));
}

static inline float value_of(const struct view *view, uint64_t history)
{
	uint32_t age = history_age(history, view->now);

	if (history & HISTORY_RING_ONLY)
		return age <= view->window ? RING_VALUE : 0;
	if (view->kind == POLICY_DENSITY)
		return PEEK(view->model->values[history_cell(history, view->now, view->scale)]);
	if (view->kind == POLICY_LRU)
		return 1 / (1 + (float)age);
	/* lru2 ranks by the use before last. Pages without one go first, oldest first. */
	if (!history_uses(history))
		return 1e-10F / (1 + (float)age);
	return 1 / (1 + (float)age +
		    unlog_time(history_gap(history) % (MAX_LOG_TIME + 1)) * (float)view->size);
}

/*
 * A ring's page is worth 0 here, since it is spared only for its scan's sake. While nothing misses,
 * time stands still, and whether a page was ever hit is all that tells the latest ones apart.
 */
static float scored_value(const struct policy *policy, uint32_t id)
{
	struct view view = view_of(policy);
	uint64_t history = history_of(&policy->buffers[id]);
	bool once = PEEK(policy->buffers[id].history) & HISTORY_UNHIT && !history_uses(history);

	return history & HISTORY_RING_ONLY ? 0 : value_of(&view, history) * (once ? ONCE_SHARE : 1);
}

/* Counts the reuse, if any, of a buffer since it was last looked at. */
static void observe(const struct view *view, uint32_t id, uint64_t history)
{
	_Atomic uint64_t *seen = &view->policy->links[id].history_seen;
	uint64_t before = PEEK(*seen);

	if (before == history)
		return;
	if ((uint32_t)before != (uint32_t)history && !(before & HISTORY_RING_ONLY))
		density_add(
			&view->model->reuses[history_cell(before, (uint32_t)history, view->scale)],
			1);
	POKE(*seen, history);
}

static void study(const struct view *view, uint32_t id, uint64_t history)
{
	if (history & HISTORY_RING_ONLY) {
		POKE(view->policy->links[id].history_seen, history);
		return;
	}
	observe(view, id, history);
	density_add(&view->model->exposure[history_cell(history, view->now, view->scale)],
		    1.0F / CANDIDATES);
}

struct choice {
	uint32_t id;
	float value;
	float factor; /* By which each step of write cost raises a value. */
};

static inline void consider(const struct view *view, uint32_t id, struct choice *best)
{
	const struct buffer *buffer = &view->policy->buffers[id];
	float value = value_of(view, history_of(buffer));

	if (!(value < best->value) || PEEK(buffer->word) & WORD_WRITER || !PEEK(buffer->tag))
		return;
	for (uint32_t cost = best->factor > 1 ? policy_write_cost(view->policy, id) : 0; cost;
	     cost--)
		value *= best->factor;
	if (value < best->value) {
		best->value = value;
		best->id = id;
	}
}

/* Returns the buffer filled `window` misses before the miss that is `ahead` misses away, or 0. */
static uint32_t on_trial(const struct view *view, uint32_t ahead)
{
	uint32_t index = (PEEK(view->policy->state->now) + 1 + ahead) % view->window;
	uint32_t id = PEEK(view->policy->filled[index]);

	return id <= view->size ? id : 0;
}

/*
 * Lists the candidates at the hand, from a start that varies. If ties always went to the same
 * index, a ring's buffers would lie 16 apart and share the same sets of the CPU's cache.
 */
static void list_candidates(const struct view *view, uint64_t hand, uint32_t *ids)
{
	uint32_t turn = hand / CANDIDATES % CANDIDATES;
	uint32_t id = hand % view->size;

	for (uint32_t i = 0; i < CANDIDATES; i++) {
		id = id < view->size ? id + 1 : 1;
		ids[(i - turn) % CANDIDATES] = id;
	}
}

/* Prefetches what the next two misses will weigh, since another thread may take the first. */
static void prefetch_candidates(const struct view *view, uint32_t first)
{
	uint32_t end = (uint32_t)least(first + 2 * CANDIDATES, view->size + 1);

	for (uint32_t id = first; id < end; id += 2)
		__builtin_prefetch(&view->policy->buffers[id], 0, 2);
	for (uint32_t id = (first + view->unstudied) & ~view->unstudied; id < end;
	     id += view->unstudied + 1)
		__builtin_prefetch(&view->policy->links[id], 0, 2);
	__builtin_prefetch(&view->policy->buffers[on_trial(view, 1)], 0, 2);
	__builtin_prefetch(&view->policy->buffers[on_trial(view, 2)], 0, 2);
}

static uint32_t scored_victim(const struct policy *policy, bool again)
{
	struct view view = view_of(policy);
	uint64_t hand = atomic_fetch_add(&policy->state->hand, CANDIDATES);
	uint32_t trial = again || view.kind == POLICY_LRU ? 0 : on_trial(&view, 0);
	uint32_t ids[CANDIDATES];

	__builtin_prefetch(&policy->buffers[trial]);
	list_candidates(&view, hand, ids);

	struct choice best = {ids[0], FLT_MAX, 1 + (float)PEEK(*policy->preference) / 100};

	if (trial)
		consider(&view, trial, &best);
	for (uint32_t i = 0; i < CANDIDATES; i++) {
		uint32_t id = ids[i];

		if (studies(&view, id) && PEEK(policy->buffers[id].tag))
			study(&view, id, history_of(&policy->buffers[id]));
		consider(&view, id, &best);
	}
	prefetch_candidates(&view, (uint32_t)(hand % view.size) + CANDIDATES + 1);
	return best.id;
}

/* Returns the page's bucket of ghosts, and gives its fingerprint, shifted as in a ghost. */
static uint32_t ghost_bucket(const struct view *view, uint64_t tag, uint64_t *fingerprint)
{
	uint64_t hash = (tag ^ tag >> 29) * UINT64_C(0xbf58476d1ce4e5b9);

	hash = (hash ^ hash >> 32) * UINT64_C(0x94d049bb133111eb);
	*fingerprint = (hash >> 16 & 0xffff ? hash >> 16 : 1) << 48;
	return (uint32_t)((hash >> 32) * view->size >> 32);
}

static _Atomic uint64_t *ghosts_in(const struct view *view, uint32_t bucket)
{
	return &view->policy->ghosts[(size_t)bucket * GHOST_WAYS];
}

static void scored_prefetch(const struct policy *policy, uint64_t tag)
{
	struct view view = {.policy = policy, .size = policy_size(policy)};
	uint64_t fingerprint;

	prefetch_to_write(&policy->state->hand);
	prefetch_to_write(ghosts_in(&view, ghost_bucket(&view, tag, &fingerprint)));
}

/* Keeps the page's history as a ghost, over an empty entry of its bucket or else the oldest. */
static void scored_evict(const struct policy *policy, uint32_t id, uint64_t tag)
{
	struct view view = view_of(policy);
	uint64_t history = history_of(&policy->buffers[id]);
	uint64_t fingerprint;

	if (history & HISTORY_RING_ONLY || view.kind == POLICY_LRU)
		return;
	if (studies(&view, id))
		observe(&view, id, history);

	_Atomic uint64_t *ghosts = ghosts_in(&view, ghost_bucket(&view, tag, &fingerprint));
	uint32_t oldest = 0;
	uint32_t way = 0;

	for (uint32_t i = 0; i < GHOST_WAYS; i++) {
		uint64_t ghost = PEEK(ghosts[i]);
		uint32_t age = ghost ? history_age(ghost, view.now) : UINT32_MAX;

		if (age > oldest) {
			oldest = age;
			way = i;
		}
	}
	POKE(ghosts[way], (history & HISTORY_BITS) | fingerprint);
}

/* Returns the history of a page that is being admitted: from its ghost, or else a new one. */
static uint64_t take_ghost(const struct view *view, uint64_t tag)
{
	uint64_t fingerprint;
	uint32_t bucket = ghost_bucket(view, tag, &fingerprint);
	_Atomic uint64_t *ghosts = ghosts_in(view, bucket);

	for (uint32_t i = 0; i < GHOST_WAYS && view->kind != POLICY_LRU; i++) {
		uint64_t ghost = PEEK(ghosts[i]);

		if ((ghost & ~HISTORY_BITS) != fingerprint)
			continue;
		if (studies(view, bucket))
			density_add(
				&view->model->reuses[history_cell(ghost, view->now, view->scale)],
				1);
		POKE(ghosts[i], 0);
		return used_again(view, ghost);
	}
	return history_make(view->now, 0, 0);
}

/* Counts a miss, and returns the new time. */
static uint32_t tick(struct view *view)
{
	struct policy_state *state = view->policy->state;
	uint32_t now = atomic_fetch_add(&state->now, 1) + 1;
	uint32_t bucket = now % view->size;
	uint32_t period = view->size / 8 > view->policy->learn_every ? view->size / 8
								     : view->policy->learn_every;

	if (now - view->now >= view->size / TICKS)
		POKE(state->hit_clock, view->now = now);
	for (uint32_t i = 0; studies(view, bucket) && i < GHOST_WAYS; i++) {
		uint64_t ghost = PEEK(ghosts_in(view, bucket)[i]);

		if (ghost)
			density_add(
				&view->model->exposure[history_cell(ghost, view->now, view->scale)],
				1);
	}
	if (view->kind == POLICY_DENSITY && now % period == 0)
		density_learn(view->model);
	return now;
}

static void scored_admit(const struct policy *policy, uint32_t id, uint64_t tag, bool was_free)
{
	struct view view = view_of(policy);

	/* The model learns while the pool fills, too. */
	if (was_free && view.kind == POLICY_DENSITY) {
		POKE(policy->buffers[id].history, HISTORY_RING_ONLY);
		(void)scored_victim(policy, true);
	}
	uint32_t now = tick(&view);
	uint64_t history = take_ghost(&view, tag);

	POKE(policy->buffers[id].history, history_unhit(history));
	POKE(policy->links[id].history_seen, history);
	POKE(policy->filled[now % view.window], id);
}

static void scored_pass_time(const struct policy *policy)
{
	uint32_t step = policy_size(policy) / BURST_SHARE + 2;

	POKE(policy->state->hit_clock, atomic_fetch_add(&policy->state->now, step) + step);
}

/* A ring's history never has the present time, so that a hit stores to it. */
static uint64_t scored_ring_history(const struct policy *policy, bool done)
{
	uint32_t now = PEEK(policy->state->hit_clock);

	return HISTORY_RING_ONLY | history_make(now - (done ? policy_size(policy) : 1), 0, 0);
}

/* Lists the `count` candidates of least value in a batch, least first. Returns the least value. */
static float pick_least(const struct view *view, uint64_t hand, uint32_t *ids, uint32_t count)
{
	uint32_t candidates[CANDIDATES];
	float values[MOST_PICKED + 1];
	uint32_t picked[MOST_PICKED + 1];
	uint32_t have = 0;

	list_candidates(view, hand, candidates);
	for (uint32_t i = 0; i < CANDIDATES; i++) {
		uint32_t id = candidates[i];
		float value = value_of(view, history_of(&view->policy->buffers[id]));
		uint32_t at = have;

		for (; at > 0 && values[at - 1] > value; at--) {
			values[at] = values[at - 1];
			picked[at] = picked[at - 1];
		}
		values[at] = value;
		picked[at] = id;
		have += have < count;
	}
	for (uint32_t i = 0; i < have; i++)
		ids[i] = picked[i];
	return values[0];
}

/* Each lap of the hand evicts one page of a batch. Values drift, so one more is picked. */
static uint32_t scored_upcoming(const struct policy *policy, uint32_t misses, uint32_t *ids,
				uint32_t capacity)
{
	struct view view = view_of(policy);
	uint32_t batches = view.size / CANDIDATES;
	uint32_t picks = misses / batches + 2;
	uint64_t hand = PEEK(policy->state->hand);
	uint32_t found = 0;

	picks = picks < MOST_PICKED ? picks : MOST_PICKED;
	for (uint32_t i = 0; i < misses && i < batches && found + picks < capacity; i++) {
		float lowest =
			pick_least(&view, hand + (uint64_t)i * CANDIDATES, &ids[found], picks);
		uint32_t trial =
			view.kind != POLICY_LRU && i < view.window ? on_trial(&view, i) : 0;
		struct view then = view;

		found += picks;
		then.now += i;
		if (trial && value_of(&then, history_of(&policy->buffers[trial])) <= lowest)
			ids[found++] = trial;
	}
	return found;
}

const struct policy_methods scored_methods = {
	.select = scored_select,
	.use = scored_use,
	.admit = scored_admit,
	.ring_history = scored_ring_history,
	.evict = scored_evict,
	.value = scored_value,
	.pass_time = scored_pass_time,
	.prefetch = scored_prefetch,
	.victim = scored_victim,
	.upcoming = scored_upcoming,
};
