/* A small program instrumented with Tracy's C API: zones, frames, a plot, a message and memory.
 * It has two faults to find: frame 50 hitches, and what that frame loads is never freed.
 *
 * usage: instrumented [PARTICLES]      (README.md says how to build and record it) */
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <tracy/TracyC.h>

enum { FRAMES = 100, HITCH_FRAME = 50, LEVEL_BYTES = 1 << 20 };

static void *level;

static void wait_ms(long ms)
{
    nanosleep(&(struct timespec){.tv_nsec = ms * 1000000}, NULL);
}

static double simulate(long particles, double energy)
{
    TracyCZoneN(zone, "simulate", 1);
    for (long i = 0; i < particles; i++)
        energy = 0.999 * energy + (double)(i % 7);
    TracyCZoneEnd(zone);
    return energy;
}

static void load_level(const char *name)
{
    TracyCZoneN(zone, "load level", 1);
    TracyCZoneText(zone, name, strlen(name));
    level = malloc(LEVEL_BYTES);
    TracyCAlloc(level, LEVEL_BYTES);
    wait_ms(200);
    TracyCMessageL("level loaded");
    TracyCZoneEnd(zone);
}

int main(int argc, char **argv)
{
    long particles = argc > 1 ? strtol(argv[1], NULL, 10) : 100000;
    double energy = 0;
    for (int frame = 1; frame <= FRAMES; frame++) {
        TracyCZoneN(zone, "update", 1);
        energy = simulate(particles, energy);
        if (frame == HITCH_FRAME)
            load_level("caves.map");
        TracyCZoneEnd(zone);
        TracyCPlot("energy", energy);
        TracyCFrameMark;
    }
    return 0;
}
