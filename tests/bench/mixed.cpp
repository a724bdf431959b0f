// Three kinds of program for tests/bench/verdicts.py. Every run of one does the same work, apart
// from one zone, whose work is scaled to PERCENT.
// Usage: mixed game|server|batch [ZONE PERCENT]
//   game    frames: a sort, a hash map, two workers behind a barrier, and a sleep to the next tick
//   server  no frames: two threads answer requests of very different sizes, and share a locked cache
//   batch   no frames: a few long calls among many short ones
#include <algorithm>
#include <chrono>
#include <cmath>
#include <condition_variable>
#include <cstring>
#include <map>
#include <mutex>
#include <random>
#include <string>
#include <thread>
#include <unordered_map>
#include <vector>

#include <tracy/Tracy.hpp>

using namespace std::chrono;

static const char *scaled_zone = "";
static long percent = 100;
static volatile size_t sink;

static size_t scaled(const char *zone, size_t amount)
{
    return strcmp(zone, scaled_zone) ? amount : amount * percent / 100;
}

static void sort_numbers(size_t count)
{
    std::minstd_rand random(count);
    for (size_t done = 0; done < count; done += 100) {
        unsigned numbers[100];
        std::generate(numbers, numbers + 100, std::ref(random));
        std::sort(numbers, numbers + 100);
        sink = numbers[50];
    }
}

static void fill_map(size_t count)
{
    std::unordered_map<size_t, std::string> map;
    for (size_t i = 0; i < count; i++)
        map[i * 7919 % 509] = std::to_string(i * i * 1000003);
    sink = map.size();
}

static void integrate(size_t steps)
{
    double x = 1;
    for (size_t i = 0; i < steps; i++)
        x += std::sin(x + (double)i);
    sink = (size_t)x;
}

static void game()
{
    enum { FRAMES = 60, WORKERS = 2 };
    std::mutex lock;
    std::condition_variable changed;
    int started = 0, finished = 0;
    std::vector<std::thread> workers;
    for (int i = 0; i < WORKERS; i++)
        workers.emplace_back([&] {
            for (int frame = 1; frame <= FRAMES; frame++) {
                std::unique_lock<std::mutex> held(lock);
                changed.wait(held, [&] { return started >= frame; });
                held.unlock();
                for (int island = 0; island < 4; island++) {
                    ZoneScopedN("physics");
                    integrate(scaled("physics", 8000));
                }
                held.lock();
                finished++;
                changed.notify_all();
            }
        });
    for (int frame = 1; frame <= FRAMES; frame++) {
        auto tick = steady_clock::now() + milliseconds(8);
        {
            ZoneScopedN("script");
            fill_map(scaled("script", 5000 + frame % 7 * 100));
        }
        {
            ZoneScopedN("wait for physics");
            std::unique_lock<std::mutex> held(lock);
            started = frame;
            changed.notify_all();
            changed.wait(held, [&] { return finished == frame * WORKERS; });
        }
        {
            ZoneScopedN("draw");
            sort_numbers(scaled("draw", 80000));
        }
        {
            ZoneScopedN("present");
            std::this_thread::sleep_until(tick);
        }
        FrameMark;
    }
    for (std::thread &worker : workers)
        worker.join();
}

static void server()
{
    std::mutex lock;
    std::map<unsigned, std::string> cache;
    auto serve = [&](unsigned seed) {
        std::mt19937 random(seed);
        std::lognormal_distribution<double> size(6, 0.8);
        for (int i = 0; i < 1200; i++) {
            ZoneScopedN("request");
            size_t bytes = (size_t)size(random);
            {
                ZoneScopedN("decode");
                fill_map(scaled("decode", bytes));
            }
            {
                ZoneScopedN("cache");
                std::lock_guard<std::mutex> held(lock);
                cache[random() % 4096].assign(bytes, 'x');
            }
            {
                ZoneScopedN("sign");
                integrate(scaled("sign", 2000));
            }
            if (i % 16 == 0) {
                ZoneScopedN("poll");
                std::this_thread::sleep_for(microseconds(500));
            }
        }
    };
    std::thread other(serve, 2);
    serve(1);
    other.join();
}

static void batch()
{
    for (int pass = 0; pass < 10; pass++) {
        ZoneScopedN("pass");
        for (int i = 0; i < 20; i++) {
            ZoneScopedN("read");
            fill_map(scaled("read", 4000));
        }
        ZoneNamedN(solve, "solve", true);
        integrate(scaled("solve", 600000));
    }
}

int main(int argc, char **argv)
{
    if (argc > 3) {
        scaled_zone = argv[2];
        percent = atol(argv[3]);
    }
    for (int i = 0; i < 1000 && !TracyIsConnected; i++)
        std::this_thread::sleep_for(milliseconds(10));
    std::string program = argc > 1 ? argv[1] : "";
    (program == "game" ? game : program == "server" ? server : batch)();
}
