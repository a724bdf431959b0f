/* Hints to the compiler, for the few loops that every event goes through. */
#ifndef BASE_HOT_H
#define BASE_HOT_H

#include <stdint.h> /* for __GLIBC__ */

#define RARELY(condition) __builtin_expect(condition, 0)
#define ALWAYS_INLINE static inline __attribute__((always_inline))

/* Compiles a function a second time, for processors with AVX2; the loader picks one. It does that
 * before a sanitizer has started, so those builds have only the plain one, and so test it. */
#if defined(__x86_64__) && defined(__GLIBC__) && __GNUC__ >= 12 && \
    !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
#define PER_PROCESSOR __attribute__((target_clones("arch=x86-64-v3", "default")))
#else
#define PER_PROCESSOR
#endif

#endif
