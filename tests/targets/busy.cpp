// Sends events of one shape as fast as the client can, for the benchmark.
//
//   busy SHAPE COUNT
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <thread>
#include <unistd.h>
#include <vector>

#include <tracy/Tracy.hpp>

namespace
{

unsigned random_below(uint64_t bound)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (state >> 33) % bound;
}

void sites(long count)
{
    for (long i = 0; i < count; i++) {
        char name[32];
        snprintf(name, sizeof name, "site %u", random_below(30000));
        ZoneTransientN(zone, name, true);
    }
}

// Each of `count` sites once, and then a zone every millisecond for a minute.
void steady(long count)
{
    for (long i = 0; i < count + 60000; i++) {
        char name[32];
        snprintf(name, sizeof name, "site %ld", i % count);
        ZoneTransientN(zone, name, true);
        if (i >= count)
            usleep(1000);
    }
}

void threads(long count)
{
    std::vector<std::thread> all(1000);
    for (std::thread &thread : all)
        thread = std::thread([share = count / 1000] {
            for (long i = 0; i < share; i++) {
                ZoneScopedN("work");
                if (i % 500 == 0)
                    usleep(100); // lets the others have a turn
            }
        });
    for (std::thread &thread : all)
        thread.join();
}

void nest(int depth) // NOLINT(misc-no-recursion)
{
    ZoneScopedN("nest");
    if (depth > 1)
        nest(depth - 1);
}

void deep(long count)
{
    for (long i = 0; i < count / 10000; i++)
        nest(10000);
}

void text(long count)
{
    for (long i = 0; i < count; i++) {
        char line[32];
        ZoneScopedN("serve");
        ZoneText(line, snprintf(line, sizeof line, "request %u", random_below(count)));
    }
}

// Each block is freed when its place in the heap is next taken.
void allocations(long count)
{
    static char heap[100000][16];
    for (long i = 0; i < count; i++) {
        char *block = heap[random_below(sizeof heap / sizeof *heap)];
        if (*block)
            TracyFree(block);
        *block = 1;
        TracyAlloc(block, 16 + random_below(4000));
    }
}

void plots(long count)
{
    for (long i = 0; i < count; i++)
        TracyPlot("plot", static_cast<double>(random_below(1000)));
}

void messages(long count)
{
    for (long i = 0; i < count; i++) {
        char line[32];
        TracyMessage(line, snprintf(line, sizeof line, "served request %u", random_below(count)));
    }
}

const struct {
    const char *name;
    void (*send)(long count);
} shapes[] = {{"sites", sites},
              {"threads", threads},
              {"deep", deep},
              {"text", text},
              {"allocations", allocations},
              {"plots", plots},
              {"messages", messages},
              {"steady", steady}};

} // namespace

int main(int argc, char **argv)
{
    for (const auto &shape : shapes) {
        if (argc != 3 || strcmp(argv[1], shape.name) != 0)
            continue;
        while (!TracyIsConnected)
            usleep(1000);
        shape.send(strtol(argv[2], nullptr, 10));
        return 0;
    }
    fputs("usage: busy SHAPE COUNT\n", stderr);
    return 2;
}
