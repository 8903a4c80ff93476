/* Random numbers, for names that must differ between processes. */
#ifndef SHM_BASE_RANDOM_H
#define SHM_BASE_RANDOM_H

#include <stdint.h>

uint64_t random_word(void);

#endif
