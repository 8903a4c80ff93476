/* The one definition of each of the pool's counters and settings. */
#ifndef SHM_BASE_COUNTERS_H
#define SHM_BASE_COUNTERS_H

#include <stdint.h>

/*
 * X(name, unit, help). A thread counts in its own slot; readers sum the slots. Times are counted
 * in nanoseconds.
 */
#define COUNTERS(X)                                                                                \
	X(hits, COUNT, "Gets that found their page in a buffer")                                   \
	X(misses, COUNT, "Gets that did not find their page in a buffer")                          \
	X(reads, COUNT, "Pages read from files")                                                   \
	X(writes, COUNT, "Pages written to files")                                                 \
	X(evictions, COUNT, "Pages that gave up their buffer to another")                          \
	X(buffers_alloc, COUNT, "Buffers given to a page")                                         \
	X(buffers_backend, COUNT, "Pages written by a worker that needed the buffer")              \
	X(buffers_clean, COUNT, "Pages written by bgwriter between checkpoints")                   \
	X(buffers_checkpoint, COUNT, "Pages written by checkpoints")                               \
	X(buffers_sync, COUNT, "Pages written by a sync, a last close or write-through")           \
	X(buffers_backend_fsync, COUNT, "Fsyncs made by workers outside checkpoints")              \
	X(maxwritten_clean, COUNT, "Rounds in which bgwriter reached its limit")                   \
	X(checkpoints_timed, COUNT, "Checkpoints that bgwriter began on its timer")                \
	X(checkpoints_req, COUNT, "Checkpoints that were asked for")                               \
	X(read_calls, COUNT, "System calls that read pages")                                       \
	X(read_time_us, MICROSECONDS, "Time spent in those calls")                                 \
	X(write_calls, COUNT, "System calls that wrote pages")                                     \
	X(write_time_us, MICROSECONDS, "Time spent in those calls")                                \
	X(fsyncs, COUNT, "Fsyncs of data files")                                                   \
	X(fsync_time_us, MICROSECONDS, "Time spent in them")                                       \
	X(log_syncs, COUNT, "Syncs of a log that the write of a page forced")                      \
	X(journal_written_bytes, BYTES, "Bytes written to journals")                               \
	X(journal_syncs, COUNT, "Syncs of journals")                                               \
	X(journal_sync_time_us, MICROSECONDS, "Time spent in those syncs")                         \
	X(journal_checkpoints, COUNT, "Checkpoints that made room in a journal")                   \
	X(journal_recoveries, COUNT, "Journals that an open found and replayed")                   \
	X(ring_reuses, COUNT, "Buffers that scans recycled")                                       \
	X(ring_log_syncs, COUNT, "Syncs of a log that such recycling forced")                      \
	X(ring_growths, COUNT, "Times that a ring grew, for followers or against log syncs")       \
	X(scans_joined, COUNT, "Scans that started where another was")                             \
	X(compress_hits, COUNT, "Pages taken from the compressed tier instead of a file")          \
	X(compress_stores, COUNT, "Pages compressed into the tier")                                \
	X(compress_ahead, COUNT, "Those of them that bgwriter compressed")                         \
	X(compress_stored_bytes, BYTES, "Room that the stored pages took")                         \
	X(compress_rejects, COUNT, "Pages that did not compress well enough")                      \
	X(compress_skips, COUNT, "Pages not tried, since their file does not compress")            \
	X(write_errors, COUNT, "Times that a page could not be written and stayed dirty")          \
	X(pages_discarded, COUNT, "Dirty pages dropped because their file was changed or gone")    \
	X(resizes, COUNT, "Resizes that were completed")                                           \
	X(deadlocks, COUNT, "Waits that ended in EDEADLK")                                         \
	X(lock_waits, COUNT, "Waits in which a thread slept for a page or a lock")

enum counter {
#define X(name, unit, help) COUNT_##name,
	COUNTERS(X)
#undef X
	COUNTER_COUNT,
	/* The counters below this one are also shown for each thread. */
	THREAD_COUNTERS = COUNT_writes + 1
};

#define MILLISECOND_US UINT64_C(1000)
#define SECOND_US UINT64_C(1000000)
#define DAY_US (86400 * SECOND_US)

/* X(name, unit, default, min, max, help) */
#define SETTINGS(X)                                                                                \
	X(checkpoint_interval, MICROSECONDS, 300 * SECOND_US, 0, 30 * DAY_US,                      \
	  "Time between bgwriter's checkpoints; 0: none")                                          \
	X(checkpoint_spread, COUNT, 90, 0, 100,                                                    \
	  "Percentage of that interval over which a timed checkpoint spreads its writes")          \
	X(max_dirty_age, MICROSECONDS, 30 * SECOND_US, 0, 7 * DAY_US,                              \
	  "Longest that bgwriter leaves a page dirty; 0: no limit")                                \
	X(journal_size, BYTES, UINT64_C(128) << 20, 256 << 10, UINT64_C(1) << 40,                  \
	  "Size at which checkpoints keep each folder's journal")                                  \
	X(bgwriter_delay, MICROSECONDS, 20 * MILLISECOND_US, MILLISECOND_US, 10 * SECOND_US,       \
	  "Longest pause between bgwriter's rounds while buffers are in demand")                   \
	X(bgwriter_max_pages, COUNT, 1000, 0, 1 << 20,                                             \
	  "Most pages that bgwriter cleans ahead of the workers in a round; 0: none")              \
	X(advice, BOOLEAN, 1, 0, 1, "Whether bgwriter computes advice on the size")                \
	X(advice_memory, MICROSECONDS, 300 * SECOND_US, 100 * MILLISECOND_US, 30 * DAY_US,         \
	  "Time over which old traffic fades from the advice")                                     \
	X(autosize_min, BYTES, 0, 0, UINT64_C(1) << 40,                                            \
	  "Smallest size that bgwriter may give the pool")                                         \
	X(autosize_max, BYTES, 0, 0, UINT64_C(1) << 40,                                            \
	  "Largest size that bgwriter may give the pool; 0: it leaves the size alone")             \
	X(autosize_delay, MICROSECONDS, 10 * SECOND_US, 0, 30 * DAY_US,                            \
	  "Time for which the advice must point one way before bgwriter follows it")               \
	X(clean_preference, COUNT, 50, 0, 100000,                                                  \
	  "Percentage by which a dirty page counts as worth more than a clean one; 0: none")       \
	X(event_threshold, MICROSECONDS, 100 * MILLISECOND_US, MILLISECOND_US, DAY_US,             \
	  "Shortest wait or I/O that is recorded as an event")

enum setting {
#define X(name, unit, initial, min, max, help) SETTING_##name,
	SETTINGS(X)
#undef X
	SETTING_COUNT
};

#endif
