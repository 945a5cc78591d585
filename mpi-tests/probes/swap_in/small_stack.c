// Uses half of the smallest stack that a thread may have.
#include <limits.h>
#include <pthread.h>

static void *work(void *argument) {
    volatile char half[PTHREAD_STACK_MIN / 2];
    for (int index = sizeof half - 1; index >= 0; index--) half[index] = 1;
    return argument;
}

int main(void) {
    pthread_t thread;
    pthread_attr_t small;
    pthread_attr_init(&small);
    return pthread_attr_setstacksize(&small, PTHREAD_STACK_MIN) || pthread_create(&thread, &small, work, NULL) ||
           pthread_join(thread, NULL);
}
