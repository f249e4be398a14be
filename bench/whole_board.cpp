// A virtual board whose clock runs only when it is told to, behind a bridge that is late.

#define main unused_main  // the virtual board's UART and clocking serve here too
#include "emulator.cpp"
#undef main

#include <cstring>
#include <deque>

namespace {
Sender sender;
Listener listener;
std::deque<std::pair<uint64_t, std::string>> replies;  // each with the clock of its last bit
}  // namespace

extern "C" {

uint64_t clocks = 0;

void power_on(int divisor) {
    sender.divisor = listener.divisor = divisor;
    top.p_rx = true;
    top.settle();
}

void run(uint64_t more) {
    for (; more; more--, clocks++) {
        top.p_rx = sender.clock();
        top.clock();
        listener.clock(top.p_tx);
        if (!listener.bytes.empty() && listener.bytes.back() == END) {
            replies.emplace_back(clocks, listener.bytes);
            listener.bytes.clear();
        }
    }
}

// As a full bridge does, it makes the host wait for room.
void send_bytes(const char *bytes, size_t size) {
    while (sender.count - sender.next + size > sizeof sender.bytes) run(1);
    memmove(sender.bytes, sender.bytes + sender.next, sender.count -= sender.next);
    memcpy(sender.bytes + sender.count, bytes, size);
    sender.next = 0, sender.count += size;
}

// Waits for a reply to be `latency` clocks old, and returns its size; or 0 after `timeout`.
size_t receive_reply(char *reply, uint64_t latency, uint64_t timeout) {
    for (; replies.empty() || clocks < replies.front().first + latency; timeout--) {
        if (!timeout) return 0;
        run(1);
    }
    const size_t size = replies.front().second.copy(reply, std::string::npos);
    replies.pop_front();
    return size;
}
}
