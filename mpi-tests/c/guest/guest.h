// A look at the process after the library has done all that it does at exit.
#include "../check.h"

static void (*last_check)(void);

static void run_last_check(int status, void *unused) { last_check(); }

// A handler that a destructor registers runs after every destructor. One from atexit would run with this file's.
__attribute__((destructor)) static void defer_last_check(void) { on_exit(run_last_check, NULL); }

static inline void after_destructors(void (*check)(void)) { last_check = check; }
