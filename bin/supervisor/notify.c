/* Reports to systemd, by the protocol of sd_notify(3). */
#include "notify.h"

#include "log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static char *socket_name;

void notify_init(void)
{
	const char *name = getenv("NOTIFY_SOCKET");

	if (name && *name)
		socket_name = cli_allocated(strdup(name));
	unsetenv("NOTIFY_SOCKET");
}

/* Returns 0 or a negative errno. */
static int send_datagram(const char *text)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	size_t length = strlen(socket_name);

	if (length >= sizeof(address.sun_path))
		return -ENAMETOOLONG;
	memcpy(address.sun_path, socket_name, length);
	if (socket_name[0] == '@')
		address.sun_path[0] = '\0';

	int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	if (fd < 0)
		return -errno;

	ssize_t sent = sendto(fd, text, strlen(text), MSG_NOSIGNAL, (struct sockaddr *)&address,
			      (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length));
	int err = sent < 0 ? -errno : 0;

	close(fd);
	return err;
}

void announce(const char *state, const char *format, ...)
{
	char status[256];
	va_list arguments;

	va_start(arguments, format);
	(void)vsnprintf(status, sizeof(status), format, arguments);
	va_end(arguments);
	log_message("%s", status);
	if (!socket_name)
		return;

	char *text = cli_format("STATUS=%s\n%s", status, state);
	int err = send_datagram(text);

	if (err < 0)
		log_message("cannot notify systemd: %s", strerror(-err));
	free(text);
}
