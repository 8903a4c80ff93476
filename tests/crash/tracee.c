/* Drives a forked child with ptrace. Its code lies at our own addresses, so we can read it. */
#include "tracee.h"

#include "tests/support/support.h"

#include <fcntl.h>
#include <signal.h>
#include <stddef.h>
#include <sys/auxv.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#if defined(__x86_64__) && !defined(__ILP32__)
#define SUPPORTED true
#define REGISTER(name) offsetof(struct user_regs_struct, name)
#define TRAP() __asm__ volatile("int3" ::: "memory")
#else
#define SUPPORTED false
#define REGISTER(name) 0
#define TRAP() (void)raise(SIGTRAP)
#endif

#define BREAKPOINT 0xccL
#define CALL_STOP (SIGTRAP | 0x80)
#define VDSO_BYTES 8192

static long peek(pid_t pid, int request, uintptr_t where)
{
	errno = 0;
	long word = ptrace(request, pid, where, NULL);

	expect_ok(errno);
	return word;
}

static long get_register(pid_t pid, size_t offset)
{
	return peek(pid, PTRACE_PEEKUSER, offset);
}

static void set_register(pid_t pid, size_t offset, long value)
{
	expect_ok(ptrace(PTRACE_POKEUSER, pid, offset, value));
}

static int await_status(pid_t pid)
{
	int status = 0;

	expect_eq(waitpid(pid, &status, 0), pid);
	return status;
}

static int await_trap(pid_t pid)
{
	int status = await_status(pid);

	if (!WIFSTOPPED(status) || (WSTOPSIG(status) != SIGTRAP && WSTOPSIG(status) != CALL_STOP))
		fail_at(SITE("the victim"), "has wait status %#x", (unsigned)status);
	return WSTOPSIG(status);
}

static int resume(pid_t pid, int request)
{
	expect_ok(ptrace(request, pid, NULL, NULL));
	return await_trap(pid);
}

const char *tracee_obstacle(void)
{
	if (!SUPPORTED)
		return "the tracer knows only x86-64";
	pid_t pid = fork();

	expect(pid >= 0);
	if (pid == 0)
		_exit(ptrace(PTRACE_TRACEME, 0, NULL, NULL) < 0);
	return await_status(pid) == 0 ? NULL : "ptrace is not allowed";
}

pid_t tracee_fork(void)
{
	pid_t pid = fork();

	expect(pid >= 0);
	if (pid == 0) {
		expect_ok(ptrace(PTRACE_TRACEME, 0, NULL, NULL));
		return 0;
	}
	await_trap(pid);
	expect_ok(ptrace(PTRACE_SETOPTIONS, pid, NULL, PTRACE_O_EXITKILL | PTRACE_O_TRACESYSGOOD));
	return pid;
}

void tracee_halt(void)
{
	TRAP();
}

void tracee_run(pid_t pid)
{
	resume(pid, PTRACE_CONT);
}

uintptr_t tracee_address(pid_t pid)
{
	return (uintptr_t)get_register(pid, REGISTER(rip));
}

static bool run_to_breakpoint(pid_t pid, uintptr_t address)
{
	long code = peek(pid, PTRACE_PEEKTEXT, address);

	expect_ok(ptrace(PTRACE_POKETEXT, pid, address, (code & ~0xffL) | BREAKPOINT));
	tracee_run(pid);
	expect_ok(ptrace(PTRACE_POKETEXT, pid, address, code));
	if (tracee_address(pid) != address + 1)
		return false;
	set_register(pid, REGISTER(rip), (long)address);
	return true;
}

bool tracee_run_to(pid_t pid, uintptr_t address, uint32_t visit)
{
	while (run_to_breakpoint(pid, address)) {
		if (--visit == 0)
			return true;
		tracee_step(pid);
	}
	return false;
}

bool tracee_run_to_call(pid_t pid, struct system_call *call)
{
	if (resume(pid, PTRACE_SYSCALL) != CALL_STOP)
		return false;
	call->number = get_register(pid, REGISTER(orig_rax));
	call->second_argument = get_register(pid, REGISTER(rsi));
	call->fifth_argument = get_register(pid, REGISTER(r8));
	call->unlocks = call->number == SYS_fcntl && call->second_argument == F_SETLK &&
			(short)peek(pid, PTRACE_PEEKDATA,
				    (uintptr_t)get_register(pid, REGISTER(rdx))) == F_UNLCK;
	return true;
}

void tracee_end_call(pid_t pid, int error)
{
	if (error)
		set_register(pid, REGISTER(orig_rax), -1);
	expect_eq(resume(pid, PTRACE_SYSCALL), CALL_STOP);
	if (error)
		set_register(pid, REGISTER(rax), -error);
}

/* Returns the length of a `rep movs` or `rep stos`, or 0 for any other instruction. */
static size_t copy_length(uintptr_t address)
{
	const uint8_t *code = (const uint8_t *)address;

	if (code[0] != 0xf3)
		return 0;
	size_t at = code[1] == 0x48 ? 2 : 1;

	return (code[at] | 1) == 0xa5 || (code[at] | 1) == 0xab ? at + 1 : 0;
}

enum instruction tracee_instruction(uintptr_t address)
{
	const uint8_t *code = (const uint8_t *)address;

	if (code[0] == 0x0f && code[1] == 0x05)
		return INSTRUCTION_SYSCALL;
	return copy_length(address) ? INSTRUCTION_COPY : INSTRUCTION_PLAIN;
}

void tracee_step(pid_t pid)
{
	uintptr_t address = tracee_address(pid);

	if (address - getauxval(AT_SYSINFO_EHDR) < VDSO_BYTES) {
		/* The clock's code starts again at every tick, so stepping it might never end. */
		uintptr_t stack = (uintptr_t)get_register(pid, REGISTER(rsp));

		expect(run_to_breakpoint(pid, (uintptr_t)peek(pid, PTRACE_PEEKDATA, stack)));
	} else if (copy_length(address)) {
		expect(run_to_breakpoint(pid, address + copy_length(address)));
	} else {
		resume(pid, PTRACE_SINGLESTEP);
	}
}

void tracee_part_step(pid_t pid)
{
	uintptr_t address = tracee_address(pid);
	long count = get_register(pid, REGISTER(rcx));

	set_register(pid, REGISTER(rcx), count / 3);
	tracee_step(pid);
	set_register(pid, REGISTER(rcx), count - count / 3);
	set_register(pid, REGISTER(rip), (long)address);
}

void tracee_kill(pid_t pid)
{
	expect_ok(kill(pid, SIGKILL));
	expect_eq(await_status(pid), SIGKILL);
}

void tracee_join(pid_t pid)
{
	expect_ok(ptrace(PTRACE_CONT, pid, NULL, NULL));
	expect_ok(await_status(pid));
}
