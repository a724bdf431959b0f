// Sends the events that workload.cpp does not, through a real client of any version from 0.9.1 on.
// Those that need a scheduler, hardware counters or a script engine are queued by hand.
#include <chrono>
#include <cstring>
#include <mutex>
#include <string>
#include <thread>

#include <tracy/Tracy.hpp>
#include <tracy/TracyC.h>

namespace {

using namespace tracy;  // older macros expect it

constexpr uint32_t STRANGER = 0x7fff0000; // above any real thread id

int64_t now() { return tracy::Profiler::GetTime(); }

template <class Fill> void queue(QueueType type, Fill fill) {
    TracyLfqPrepare(type);
    memset((char*)item + 1, 0, sizeof *item - 1);
    fill(*item);
    TracyLfqCommit;
}

void switch_threads(uint32_t from, uint32_t to, uint8_t cpu) {
    queue(QueueType::ContextSwitch, [&](auto& item) {
        item.contextSwitch.time = now();
        item.contextSwitch.oldThread = from;
        item.contextSwitch.newThread = to;
        item.contextSwitch.cpu = cpu;
        memcpy((char*)&item.contextSwitch.cpu + 1, "\x64\x68", 2); // a reason and a state
    });
}

void scheduler(uint32_t self) {
    for (uint8_t turn = 0; turn < 4; turn++) {
        queue(QueueType::ThreadWakeup, [&](auto& item) {
            item.threadWakeup.time = now();
            item.threadWakeup.thread = self;
        });
        switch_threads(0, self, turn % 2);
        switch_threads(self, STRANGER, turn % 2);
        switch_threads(STRANGER, 0, turn % 2);
    }
}

__attribute__((noinline)) void sample(QueueType type, uint32_t self) {
    queue(type, [&](auto& item) {
        item.callstackSampleFat.time = now();
        item.callstackSampleFat.thread = self;
        item.callstackSampleFat.ptr = (uint64_t)tracy::Callstack(3);
    });
}

void counters(uint32_t self) {
    for (int i = 0; i < 3; i++) {
        sample(QueueType::CallstackSample, self);
        std::this_thread::sleep_for(std::chrono::microseconds(i * 200));
        sample(QueueType::CallstackSampleContextSwitch, self);
        queue(QueueType::FrameVsync, [](auto& item) {
            item.frameVsync.time = now();
            item.frameVsync.id = 77;
        });
    }
    for (int kind = 0; kind < 6; kind++)
        queue(QueueType((int)QueueType::HwSampleCpuCycle + kind), [&](auto& item) {
            item.hwSample.ip = (uint64_t)&scheduler + kind % 2;
            item.hwSample.time = now();
        });
}

void script_zone() {
    static const char frames[] = "\x13\0\x01\x07\0\0\0\x04\0main\x06\0ai.lua";
    queue(QueueType::CallstackAlloc, [](auto& item) {
        item.callstackAllocFat.ptr =
            (uint64_t)memcpy(tracy::tracy_malloc(sizeof frames), frames, sizeof frames);
        item.callstackAllocFat.nativePtr = (uint64_t)tracy::Callstack(2);
    });
    const uint64_t site = tracy::Profiler::AllocSourceLocation(7, "ai.lua", "think");
    queue(QueueType::ZoneBeginAllocSrcLocCallstack, [&](auto& item) {
        item.zoneBegin.time = now();
        item.zoneBegin.srcloc = site;
    });
    queue(QueueType::ZoneEnd, [](auto& item) { item.zoneEnd.time = now(); });
}

void annotations() {
    ZoneScopedN("annotated");
    ZoneColor(0x112233);
    for (size_t size : {255, 256, 3000}) {
        const std::string text(size, 'a' + size % 7);
        ZoneText(text.data(), text.size());
    }
    TracyMessageS("with a stack", 12, 2);
    TracyMessageCS("colored, with a stack", 21, 0x445566, 2);
    TracyMessageC("colored", 7, 0x778899);
    TracyMessageLS("literal, with a stack", 2);
    TracyMessageLCS("literal, colored, with a stack", 0xaabbcc, 2);
    TracyParameterSetup(0, "knob", false, 1);
}

void locks_and_memory() {
    TracyLockable(std::mutex, lock);
    LockableName(lock, "named later", 11);
    lock.lock();
    LockMark(lock);
    lock.unlock();

    static const char* const arena = "arena";
    for (char* address = (char*)0x1000; address < (char*)0x4000; address += 0x1000)
        TracyAllocNS(address, 5000000000, 2, arena);
    TracyFreeNS((char*)0x1000, 2, arena);
    TracyAlloc((char*)0x1000, 8);
    TracyFreeS((char*)0x1000, 2);
#ifdef TracyMemoryDiscard
    TracyMemoryDiscard(arena);
#endif
}

void gpu() {
    static const ___tracy_source_location_data site = {"pass", "gpu", __FILE__, __LINE__, 0x010203};
    const auto dynamic_site = [] { return tracy::Profiler::AllocSourceLocation(9, "a.hlsl", "shade"); };
    ___tracy_emit_gpu_new_context({5000, 2.5f, 3, 1, 2});
    ___tracy_emit_gpu_context_name({3, "calibrated", 10});
    uint16_t query = 0;
    for (int64_t ticks = 6000; ticks < 30000; ticks += 10000) {
        ___tracy_emit_gpu_zone_begin({(uint64_t)&site, query++, 3});
        ___tracy_emit_gpu_zone_begin_alloc({dynamic_site(), query++, 3});
        ___tracy_emit_gpu_zone_begin_callstack({(uint64_t)&site, 2, query++, 3});
        ___tracy_emit_gpu_zone_begin_alloc_callstack({dynamic_site(), 2, query++, 3});
        for (int i = 0; i < 4; i++) ___tracy_emit_gpu_zone_end({query++, 3});
        for (int i = 0; i < 8; i++) ___tracy_emit_gpu_time({ticks + i * 400, uint16_t(query - 8 + i), 3});
        ___tracy_emit_gpu_calibration({ticks + 9000, 50000, 3});
    }
}

// Of each pair, the first exists only where the client has that event.
template <class Type, Type type = Type::SysPowerReport> void power(int) {
    for (int i = 0; i < 3; i++)
        queue(type, [](auto& item) { item.sysPower = {now(), 500, (uint64_t) "package-0"}; });
}
template <class> void power(...) {}

template <class Type, Type type = Type::GpuZoneAnnotation> void gpu_notes(int) {
    queue(Type::GpuAnnotationName, [](auto& item) {
        item.gpuAnnotationNameFat.noteId = 4;
        item.gpuAnnotationNameFat.context = 3;
        item.gpuAnnotationNameFat.ptr = (uint64_t)memcpy(tracy::tracy_malloc(5), "waves", 5);
        item.gpuAnnotationNameFat.size = 5;
    });
    queue(type, [](auto& item) { item.zoneAnnotation = {4, 1.5, 0, 8, 3}; });
}
template <class> void gpu_notes(...) {}

}  // namespace

int main() {
    while (!TracyIsConnected) std::this_thread::sleep_for(std::chrono::milliseconds(2));
    annotations();
    script_zone();
    locks_and_memory();
    gpu();
    scheduler(tracy::GetThreadHandle());
    counters(tracy::GetThreadHandle());
    power<QueueType>(0);
    gpu_notes<QueueType>(0);
    // The profiler asks the system about a thread while the thread lives.
    std::this_thread::sleep_for(std::chrono::milliseconds(300));
}
