/* After a window has dropped old events, lets go of the things that only those used. This is the
 * decoder's half of store/recycle.h: it says which things the decoder still holds, and takes the
 * others out of its maps. It never jumps to `exit`. The other rules of core.h apply. */
#ifndef TRACY_DECODE_FORGET_H
#define TRACY_DECODE_FORGET_H

#include "tracy/decode/locks.h"
#include "tracy/decode/stacks.h"

/* The events before `ts` have been dropped. */
void forget_unused_things(Locks *locks, Stacks *stacks, int64_t ts);

#endif
