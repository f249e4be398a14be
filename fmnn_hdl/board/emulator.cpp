// Clocks a design from translation.py, and plays the USB bridge and the devices on its pins.
//
// Its settings come on standard input, as numbers in the order in which `main` reads them.
// The program ends when standard input closes, as it does when the parent dies.

#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

#include <chrono>
#include <iostream>
#include <string>

#include "design.cc"
#include "devices.h"

namespace {

constexpr int CLOCKS_PER_POLL = 1024;
constexpr char END = 1;

// Turns the host's bytes into levels on `rx`, with no gap between them.
struct Sender {
    int divisor, wait = 0;
    unsigned bits = 0;
    bool level = true;
    unsigned char bytes[4096] = {};
    ssize_t next = 0, count = 0;

    void refill(int port) {
        if (next < count) return;
        next = 0;
        count = read(port, bytes, sizeof bytes);
    }
    bool busy() const { return wait || bits || next < count; }
    bool clock() {
        if (wait && --wait) return level;
        if (!bits && next < count) bits = 0x200 | bytes[next++] << 1;
        if (bits) {
            level = bits & 1;
            bits >>= 1;
            wait = divisor;
        }
        return level;
    }
};

// Turns levels on `tx` into bytes for the host.
struct Listener {
    int divisor, wait = 0, taken = 0;
    unsigned bits = 0;
    std::string bytes = {};
    bool awaited = false, in_reply = false;

    void clock(bool level) {
        if (!wait) {
            if (!level) wait = divisor / 2, taken = bits = 0;
        } else if (!--wait) {
            bits |= level << taken;
            if (++taken < 10) wait = divisor;
            else take(bits >> 1);
        }
    }
    // The mark END closes a reply. On its own it only says that the board is busy.
    void take(char byte) {
        bytes += byte;
        awaited &= !(in_reply && byte == END);
        in_reply = byte != END;
    }
    // As with a real bridge, bytes that no host collects are lost once the buffer is full.
    void flush(int port) {
        if (bytes.empty()) return;
        [[maybe_unused]] ssize_t written = write(port, bytes.data(), bytes.size());
        bytes.clear();
    }
};

// Holds a design to the real time of its clock, so that its sensor and its timers are true.
struct Pacer {
    // Seconds. A board that is further behind or ahead than this does not make up for it.
    static constexpr double MOST_BEHIND = 1, MOST_AHEAD = 0.1;
    double clock_hz, board_time = now();

    static double now() {
        const auto time = std::chrono::steady_clock::now().time_since_epoch();
        return std::chrono::duration<double>(time).count();
    }
    // The milliseconds to wait after so many more clocks.
    int after(int clocks) {
        const double time = now();
        board_time += clocks / clock_hz;
        const double ahead = std::clamp(board_time - time, -MOST_BEHIND, MOST_AHEAD);
        board_time = time + ahead;
        return ahead > 0.01 ? 1000 * ahead : 0;
    }
};

// Waits for the host's bytes, for ever if `milliseconds` is -1. False once the parent has gone.
bool wait_for_host(int port, int milliseconds) {
    pollfd inputs[] = {{STDIN_FILENO, POLLIN, 0}, {port, POLLIN, 0}};
    char byte;
    poll(inputs, 2, milliseconds);
    return !inputs[0].revents || read(STDIN_FILENO, &byte, 1) > 0;
}

// A count, and then that many numbers.
template <class Number>
std::istream &operator>>(std::istream &input, std::vector<Number> &numbers) {
    size_t count = 0;
    input >> count;
    numbers.resize(count);
    for (Number &number : numbers) input >> number;
    return input;
}

Design top;

}  // namespace

int main() {
    Devices<> devices;
    auto &[flash, scene, mpu6050, microphone, quiet] = devices;
    int port, flash_file, divisor, flash_is_missing;
    std::vector<uint64_t> waveform;  // on the port `pins`: clocks and a value, in turn
    std::cin >> port >> flash_file >> divisor >> mpu6050.clock_hz >> flash.base >> flash.size;
    std::cin >> flash_is_missing >> flash.write_protected >> mpu6050.ignores_writes;
    std::cin >> mpu6050.who_am_i >> waveform >> scene.repeats >> scene.channels >> scene.rows;
    void *memory = mmap(0, flash.size, PROT_READ | PROT_WRITE, MAP_SHARED, flash_file, 0);
    if (memory == MAP_FAILED) return 1;
    flash.memory = flash_is_missing ? nullptr : static_cast<uint8_t *>(memory);

    top.p_rx = true;
    top.settle();
    Sender sender{divisor};
    Listener listener{divisor};
    Pacer pacer{double(mpu6050.clock_hz)};
    uint64_t step = 0, held = 0;
    // A host is served at full speed. With no scene to keep time for, so are its short pauses, in
    // which the board may be training.
    const double pause = scene.rows.empty() ? 0.1 : 0;
    double hurry_until = 0;
    for (int rest = 0; wait_for_host(port, rest);) {
        sender.refill(port);
        bool moving = waveform.size() > 2 || flash.busy;
        listener.awaited |= sender.busy();
        for (int i = 0; i < CLOCKS_PER_POLL; i++) {
#ifdef HAS_PINS
            if (!waveform.empty() && !held--) {
                held = waveform[step] - 1;
                top.p_pins = waveform[step + 1];
                step = (step + 2) % waveform.size();
            }
#endif
            devices.plug_in_after_boot();
            devices.clock(top);
            top.p_rx = sender.clock();
            moving |= top.clock();
            listener.clock(top.p_tx);
        }
        listener.flush(port);
        rest = pacer.after(CLOCKS_PER_POLL);
        if (listener.awaited) hurry_until = Pacer::now() + pause;
        if (listener.awaited || Pacer::now() < hurry_until) rest = 0;
        if (!moving && !sender.busy()) rest = -1;  // only the host can wake it
    }
}
