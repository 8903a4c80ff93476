/* Calls a plugin from a thread and unloads it. Then it forks, and the thread exits. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void *use_plugin(void *path)
{
	void *plugin = dlopen(path, RTLD_NOW);
	void *symbol = plugin ? dlsym(plugin, "guest_write") : NULL;
	int (*guest_write)(void);
	int status;

	if (!symbol)
		return path;
	memcpy(&guest_write, &symbol, sizeof(symbol));
	if (guest_write() != 0 || dlclose(plugin) != 0)
		return path;
	if (fork() == 0)
		_exit(0);
	return wait(&status) < 0 || status != 0 ? path : NULL;
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		pthread_t thread;
		void *failed = argv[i];

		if (pthread_create(&thread, NULL, use_plugin, argv[i]) != 0 ||
		    pthread_join(thread, &failed) != 0 || failed) {
			(void)fprintf(stderr, "failed: %s\n", argv[i]);
			return EXIT_FAILURE;
		}
	}
	return EXIT_SUCCESS;
}
