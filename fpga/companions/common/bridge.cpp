// Clocks a companion's model as the master of its AXI4-Lite port and the far end of its STREAMS
// pairs of streams. Streams move during every call, as they would under a DMA engine.
#include <algorithm>
#include <array>
#include <cstring>
#include <deque>
#include <random>
#include <string>

#include "Vmodel.h"
#include "verilated_syms.h"

namespace {

// Bit positions in the structs of qt_companion_pkg.
constexpr int kAwValid = 60, kAwAddr = 48, kWValid = 47, kWData = 15, kBReady = 14, kArValid = 13,
              kArAddr = 1, kRReady = 0;
constexpr int kAwReady = 40, kWReady = 39, kBValid = 38, kArReady = 35, kRValid = 34, kRData = 2;
constexpr int kValid = 45, kLast = 44, kUser = 36, kKeep = 32;

constexpr uint64_t bit(int position) { return uint64_t{1} << position; }

constexpr int kResetCycles = 16;
constexpr int kAnswerCycles = 1 << 20;  // for one register access

struct Packet {
    uint64_t bytes, user, cycle;
};

struct Stream {
    std::deque<uint64_t> unsent;
    bool offered = false;
    std::deque<uint8_t> received;
    std::deque<Packet> packets;
    size_t open_bytes = 0;
};

struct Bridge {
    VerilatedContext context;
    Vmodel model{(context.threads(1), &context)};
    std::array<Stream, STREAMS> streams;
    uint64_t cycles = 0, moved_at = 0;
    std::minstd_rand random;
    unsigned gap_percent = 0, stall_percent = 0;
    std::string names;

    bool chance(unsigned percent) { return percent && random() % 100 < percent; }

    void take(Stream& stream, uint64_t word) {
        for (int n = 0; n < 4; n++) {
            if (!(word & bit(kKeep + n))) continue;
            stream.received.push_back(word >> 8 * n);
            stream.open_bytes++;
        }
        if (word & bit(kLast)) {
            stream.packets.push_back({stream.open_bytes, word >> kUser & 0xff, cycles});
            stream.open_bytes = 0;
        }
    }

    // One cycle. Returns the AXI4-Lite response as the clock's edge saw it.
    uint64_t clock(uint64_t request = 0) {
        cycles++;
        model.axil_i = request;
#if STREAMS
        for (int n = 0; n < STREAMS; n++) {
            Stream& stream = streams[n];
            stream.offered = stream.offered || (!stream.unsent.empty() && !chance(gap_percent));
            model.in_i[n] = stream.offered ? stream.unsent.front() : 0;
            model.out_ready_i[n] = !chance(stall_percent);
        }
#endif
        model.clk_i = 0;
        model.eval();
#if STREAMS
        for (int n = 0; n < STREAMS; n++) {
            Stream& stream = streams[n];
            if (stream.offered && model.in_ready_o[n]) {
                stream.unsent.pop_front();
                stream.offered = false;
                moved_at = cycles;
            }
            if (model.out_o[n] & bit(kValid) && model.out_ready_i[n]) {
                take(stream, model.out_o[n]);
                moved_at = cycles;
            }
        }
#endif
        const uint64_t response = model.axil_o;
        model.clk_i = 1;
        model.eval();
        return response;
    }

    bool write(uint64_t address, uint64_t word) {
        uint64_t request = bit(kAwValid) | address << kAwAddr | bit(kWValid) | word << kWData;
        for (int waited = 0; waited < kAnswerCycles; waited++) {
            const uint64_t response = clock(request | bit(kBReady));
            if (response & bit(kAwReady)) request &= ~bit(kAwValid);
            if (response & bit(kWReady)) request &= ~bit(kWValid);
            if (response & bit(kBValid)) return true;
        }
        return false;
    }

    bool read(uint64_t address, uint32_t& word) {
        uint64_t request = bit(kArValid) | address << kArAddr;
        for (int waited = 0; waited < kAnswerCycles; waited++) {
            const uint64_t response = clock(request | bit(kRReady));
            if (response & bit(kArReady)) request = 0;
            word = response >> kRData;
            if (response & bit(kRValid)) return true;
        }
        return false;
    }

    template <typename Visit>
    void each_exposed(Visit visit) {
        for (const auto& [path, scope] : *context.scopeNameMap()) {
            if (!scope->varsp()) continue;
            for (auto& [name, variable] : *scope->varsp()) {
                visit(std::string{path} + "." + name, variable);
            }
        }
    }
};

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

Bridge* qt_new() { return new Bridge; }

void qt_delete(Bridge* bridge) { delete bridge; }

uint64_t qt_cycles(Bridge* bridge) { return bridge->cycles; }

void qt_idle(Bridge* bridge, uint64_t cycles) {
    while (cycles--) bridge->clock();
}

void qt_reset(Bridge* bridge) {
    bridge->streams = {};
    bridge->model.rst_i = 1;
    qt_idle(bridge, kResetCycles);
    bridge->model.rst_i = 0;
    bridge->streams = {};
}

void qt_pace(Bridge* bridge, uint64_t seed, uint64_t gap_percent, uint64_t stall_percent) {
    bridge->random.seed(seed);
    bridge->gap_percent = gap_percent;
    bridge->stall_percent = stall_percent;
}

bool qt_write(Bridge* bridge, uint64_t address, uint64_t stride, const char* data, uint64_t words) {
    for (uint64_t n = 0; n < words; n++) {
        uint32_t word;
        std::memcpy(&word, data + 4 * n, 4);
        if (!bridge->write(address + stride * n, word)) return false;
    }
    return true;
}

bool qt_read(Bridge* bridge, uint64_t address, uint64_t stride, uint32_t* data, uint64_t words) {
    for (uint64_t n = 0; n < words; n++) {
        if (!bridge->read(address + stride * n, data[n])) return false;
    }
    return true;
}

bool qt_poll(Bridge* bridge, uint64_t address, uint64_t mask, uint64_t wanted, uint64_t cycles) {
    const uint64_t deadline = bridge->cycles + cycles;
    for (uint32_t word; bridge->cycles < deadline && bridge->read(address, word);) {
        if ((word & mask) == wanted) return true;
    }
    return false;
}

void qt_send(Bridge* bridge, uint64_t stream, const char* data, uint64_t bytes, uint64_t user) {
    do {
        const uint64_t taken = std::min<uint64_t>(bytes, 4);
        uint32_t word = 0xa5a5a5a5;  // a design must not count on zeros beyond the kept bytes
        std::memcpy(&word, data, taken);
        data += taken;
        bytes -= taken;
        bridge->streams[stream].unsent.push_back(bit(kValid) | (bytes ? 0 : bit(kLast)) |
                                                 user << kUser | (bit(taken) - 1) << kKeep | word);
    } while (bytes);
}

// Clocks until one of the streams in the mask `awaited` has a packet, and returns its number. Gives
// -1 once no word has moved for `patience` cycles.
int64_t qt_await(Bridge* bridge, uint64_t awaited, uint64_t patience, Packet* packet) {
    bridge->moved_at = bridge->cycles;
    for (;; bridge->clock()) {
        for (int n = 0; n < STREAMS; n++) {
            if (!(awaited & bit(n)) || bridge->streams[n].packets.empty()) continue;
            *packet = bridge->streams[n].packets.front();
            return n;
        }
        if (bridge->cycles - bridge->moved_at >= patience) return -1;
    }
}

// Removes the packet that qt_await described.
void qt_take(Bridge* bridge, uint64_t number, uint8_t* data) {
    Stream& stream = bridge->streams[number];
    const auto end = stream.received.begin() + stream.packets.front().bytes;
    std::copy(stream.received.begin(), end, data);
    stream.received.erase(stream.received.begin(), end);
    stream.packets.pop_front();
}

// A line for each exposed variable: its name, the bits of an element, and the elements.
const char* qt_exposed(Bridge* bridge) {
    bridge->names.clear();
    bridge->each_exposed([&](const std::string& name, const VerilatedVar& variable) {
        bridge->names += name + " " + std::to_string(variable.entBits()) + " " +
                         std::to_string(variable.totalSize() / variable.entSize()) + "\n";
    });
    return bridge->names.c_str();
}

// The bytes that hold one element of an exposed variable.
void* qt_element(Bridge* bridge, const char* wanted, uint64_t element) {
    void* found = nullptr;
    bridge->each_exposed([&](const std::string& name, const VerilatedVar& variable) {
        if (name != wanted) return;
        found = static_cast<char*>(variable.datap()) + element * variable.entSize();
    });
    return found;
}
}
#pragma GCC visibility pop
