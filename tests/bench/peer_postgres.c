/* PostgreSQL's buffer manager. A worker is a client whose backend runs server.c. */
#include "peer.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/wait.h>

static _Noreturn void become_psql(const char *sql)
{
	dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
	execlp("psql", "psql", "-Xq", "-c", sql, (char *)NULL);
	die("cannot run psql: %s", strerror(errno));
}

static void run_sql(const char *sql)
{
	int status;
	pid_t pid = spawn();

	if (pid == 0)
		become_psql(sql);
	if (waitpid(pid, &status, 0) < 0 || status != 0)
		die("failed: %s", sql);
}

static void tear_down(void)
{
	run_sql("checkpoint");
}

static void set_up(const struct workload *workload)
{
	char sql[128];

	snprintf(sql, sizeof(sql), "select race_fill('pages', %u)", workload->pages);
	run_sql(sql);
	tear_down();
}

static void work(const struct workload *workload, struct control *control, uint32_t worker)
{
	char sql[128];

	(void)control;
	snprintf(sql, sizeof(sql), "select race_work('pages', %u, %d, '%d', '%d')", workload->pages,
		 workload->pinned ? (int)worker : -1, workload->writes, workload->chained);
	become_psql(sql);
}

const struct peer peer_postgres = {"postgres", set_up, tear_down, work, false};
