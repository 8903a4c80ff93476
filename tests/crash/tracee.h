/* Driving a child with ptrace, by instructions or by system calls. For x86-64 only. */
#ifndef TESTS_TRACEE_H
#define TESTS_TRACEE_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SANITIZED true
#elif defined(__has_feature)
#define SANITIZED (__has_feature(address_sanitizer) || __has_feature(thread_sanitizer))
#else
#define SANITIZED false
#endif

enum instruction {
	INSTRUCTION_PLAIN,
	INSTRUCTION_SYSCALL,
	INSTRUCTION_COPY, /* Copies or fills a whole block. */
};

struct system_call {
	long number;
	long second_argument;
	long fifth_argument;
	bool unlocks; /* It drops a POSIX lock. */
};

/* Returns the reason why no child can be traced here, or NULL. */
const char *tracee_obstacle(void);

/* As fork(). The parent returns when the child has reached its first tracee_halt(). */
pid_t tracee_fork(void);
/* In the child: waits for the parent to drive it on. */
void tracee_halt(void);

/* Runs to the next halt. */
void tracee_run(pid_t pid);
/* Runs to the `visit`th arrival at an address, counting from 1. False if it halted first. */
bool tracee_run_to(pid_t pid, uintptr_t address, uint32_t visit);
/* Runs to the start of the next system call. False if it halted first. */
bool tracee_run_to_call(pid_t pid, struct system_call *call);
/* Completes that call; or, with an errno, has it fail without being made. */
void tracee_end_call(pid_t pid, int error);

uintptr_t tracee_address(pid_t pid);
enum instruction tracee_instruction(uintptr_t address);
/* Executes one instruction. A read of the clock counts as one. */
void tracee_step(pid_t pid);
/* Executes a part of an INSTRUCTION_COPY, as if an interrupt had come then. */
void tracee_part_step(pid_t pid);

void tracee_kill(pid_t pid);
/* Runs to its exit, which must be with status 0. */
void tracee_join(pid_t pid);

#endif
