/* A pool's settings, its replacement policy included. */
#include "lib/base/error.h"
#include "lib/base/handle.h"
#include "shm/base/cancel.h"
#include "shm/base/wakeup.h"
#include "shm/lock/events.h"
#include "shm/policy/policy.h"

#include <inttypes.h>
#include <string.h>

static const struct bp_setting_info settings[] = {
#define X(name, unit, initial, min, max, help) {#name, help, 0, initial, min, max, BP_UNIT_##unit},
	SETTINGS(X)
#undef X
};

int bp_settings(bp_pool *pool, int (*visit)(const struct bp_setting_info *setting, void *arg),
		void *arg)
{
	NO_CANCEL();
	int result = 0;

	if (!pool || !visit)
		return fail_null();
	for (enum setting which = 0; which < SETTING_COUNT && result == 0; which++) {
		struct bp_setting_info info = settings[which];

		info.value = setting(&pool->seg, which);
		result = visit(&info, arg);
	}
	return result;
}

static void record_change(struct segment *seg, uint32_t which, uint64_t before, uint64_t value)
{
	struct event event = event_begin(seg, EVENT_SETTING, 0);

	event.detail = (uint8_t)which;
	event.before = before;
	event.value = value;
	if (before != value)
		event_end(seg, &event);
}

int bp_set(bp_pool *pool, const char *name, uint64_t value)
{
	NO_CANCEL();
	if (!pool || !name)
		return fail_null();
	for (enum setting which = 0; which < SETTING_COUNT; which++) {
		const struct bp_setting_info *info = &settings[which];

		if (strcmp(info->name, name) != 0)
			continue;
		if (value < info->min || value > info->max)
			return fail(-ERANGE, "%s must be from %" PRIu64 " to %" PRIu64 "%s", name,
				    info->min, info->max,
				    info->unit == BP_UNIT_MICROSECONDS ? " microseconds" : "");
		record_change(&pool->seg, which,
			      atomic_exchange(&pool->seg.header->settings[which], value), value);
		wakeup_now(pool->seg.header);
		return 0;
	}
	return fail(-ENOENT, "no setting is named \"%s\"", name);
}

int bp_set_policy(bp_pool *pool, const char *policy)
{
	NO_CANCEL();
	if (!pool || !policy)
		return fail_null();
	int kind = policy_by_name(policy);

	if (kind < 0)
		return fail(-EINVAL, "unknown policy \"%s\": use " POLICY_NAMES, policy);
	uint32_t before = PEEK(pool->seg.header->policy.kind);

	if ((uint32_t)kind != before)
		policy_select(&pool->seg.policy, (uint32_t)kind);
	record_change(&pool->seg, SETTING_POLICY, before, (uint32_t)kind);
	wakeup_now(pool->seg.header);
	return 0;
}
