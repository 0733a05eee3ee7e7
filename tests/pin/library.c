/* A library that calls back. It is built several times, with and without per-thread state. */
#include <pthread.h>

#ifndef FRAME_SIZE
#define FRAME_SIZE 8
#endif

void call_back(void (*callback)(void));
void call_back_locked(void (*callback)(void));

#if defined(WITH_THREAD_LOCAL)
static _Thread_local volatile int depth;
#define NOTE_THREAD() depth++
#elif defined(WITH_THREAD_IDENTITY)
static volatile _Atomic pthread_t owner;
#define NOTE_THREAD() owner = pthread_self()
#else
#define NOTE_THREAD()
#endif

void call_back(void (*callback)(void))
{
    volatile char frame[FRAME_SIZE];
    frame[0] = 0;
    NOTE_THREAD();
    callback();
    frame[0] = frame[0];
}

void call_back_locked(void (*callback)(void))
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&mutex);
    callback();
    pthread_mutex_unlock(&mutex);
}
