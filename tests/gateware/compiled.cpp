// Clocks a design from translation.py, with the models of the devices on its pins.
#include <memory>

#include "design.cc"
#include "strict_devices.h"

static std::unique_ptr<Design> design;
static Devices<StrictMpu6050, StrictMicrophone> devices;
#define top (*design)

static void tick() {
    devices.clock(top);
    top.clock();
}

extern "C" {

void power_on(uint64_t seed, uint8_t *flash) {
    cut_power(devices.flash, seed);
    devices = {};
    devices.flash.memory = flash;
    design = std::make_unique<Design>();
    top.settle();
}

void set_scene(const int32_t *rows, size_t count, size_t channels) {
    devices.scene = {{rows, rows + count * (channels + 1)}, channels};
}

void restart_mpu6050() { devices.mpu6050.restart(); }

// Gives the commands and takes the answers, until the core is idle after `least` clocks or `most`
// have passed. Returns the clocks; `counts` gets those of the commands and the answers.
uint64_t run(const uint16_t *commands, uint16_t *answers, size_t *counts, uint64_t least,
             uint64_t most) {
    size_t given = 0, taken = 0;
    uint64_t clock = 0;
    for (; clock < most; clock++) {
        const bool giving = given < counts[0];
        top.p_commands__valid = giving;
        top.p_commands__payload = giving ? commands[given] : uint16_t(0);
        top.p_answers__ready = taken < counts[1];
        top.settle();
        const bool ready = top.p_commands__ready;
        if (ready && !giving && clock >= least) break;
        given += ready && giving;
        if (top.p_answers__valid && taken < counts[1])
            answers[taken++] = top.p_answers__payload;
        tick();
    }
    counts[0] = given, counts[1] = taken;
    return clock;
}

#include "accessors.h"
}
