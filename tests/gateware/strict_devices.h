// The virtual board's devices, with what only tests ask of them: the datasheets' timing, whose
// breaches are counted in `violations`, a cut of the power, and the ways of related chips.

#pragma once

#include <cmath>

#include "devices.h"

// An unfinished erase or program leaves each of its bits changed or not. Only a few bits may have
// changed, or all but a few, since those are the hardest cases to detect.
inline void cut_power(Flash &flash, uint64_t seed) {
    if (!flash.busy) return;
    uint8_t *block = flash.memory + flash.target / Flash::BLOCK * Flash::BLOCK;
    const std::vector<uint8_t> before(block, block + Flash::BLOCK);
    flash.finish();
    std::mt19937_64 random(seed);
    const uint64_t odds = 2 << random() % 10;
    const bool mostly = random() % 2;
    for (uint32_t n = 0; n < Flash::BLOCK; n++) {
        int changed = 0;
        for (int bit = 0; bit < 8 && block[n] != before[n]; bit++)
            changed |= ((random() % odds == 0) != mostly) << bit;
        block[n] = before[n] & ~changed | block[n] & changed;
    }
}

// It holds SCL low for `stretch_clocks` after each byte.
struct StrictMpu6050 : Mpu6050 {
    uint64_t stretch_clocks = 0, stretching = 0, violations = 0;
    uint64_t since_scl = 1 << 30, since_sda = 1 << 30, since_waking = 1 << 30;

    void restart() {
        std::memset(registers, 0, sizeof registers);
        registers[PWR_MGMT_1] = SLEEP;
        state = IDLE, pulling = bus_busy = false, step = 0;
    }

    void clock(Scene &scene, bool scl_low, bool sda_low) {
        const bool was_scl = scl, was_sda = sda, was_busy = bus_busy, acknowledging = bit == 9;
        if (stretching) stretching--;
        if (plugged) since_scl++, since_sda++, since_waking++;
        Mpu6050::clock(scene, scl_low || (plugged && stretching), sda_low);
        if (!plugged) return;
        if (scl != was_scl) {  // the least times of fast mode
            require(since_scl, scl ? 1300 : 600);
            require(since_sda, scl ? 100 : 600);
            since_scl = 0;
            if (acknowledging && bit == 0) stretching = stretch_clocks;
        } else if (scl && sda != was_sda) {
            require(since_scl, 600);
            if (!was_busy && !sda) require(since_sda, 1300);
        }
        if (sda != was_sda) since_sda = 0;
    }

    void require(uint64_t clocks, uint64_t nanoseconds) {
        violations += clocks * 1e9 < nanoseconds * clock_hz;
    }

    // Linux's driver leaves the registers alone for 5 ms after waking, and the gyroscope for 70.
    void write(uint8_t address, uint8_t value) override {
        require(since_waking, address == INT_ENABLE ? 70'000'000 : 5'000'000);
        const bool slept = registers[PWR_MGMT_1] & SLEEP;
        Mpu6050::write(address, value);
        if (slept && !(registers[PWR_MGMT_1] & SLEEP)) since_waking = 0;
    }
};

// An SPH0645 changes SD after SCK rises, has 18 bits and a constant offset, and sleeps below 1 MHz.
struct StrictMicrophone : Microphone {
    static constexpr int32_t SPH0645_OFFSET = -LIMIT / 19;
    bool sph0645 = false, framed = false, early_out = true;
    uint64_t clock_hz = 0, violations = 0, since_rise = 1 << 30, since_word = 0;
    uint32_t noise = 0;  // its RMS in the 24-bit word: 265 is the INMP441's -87 dBFS
    std::normal_distribution<double> normal;

    bool clock(Scene &scene, bool sck, bool ws) {
        const bool rising = sck && !was_high;
        since_rise++, since_word++;
        const bool level = Microphone::clock(scene, sck, ws);
        if (rising) {
            violations += since_rise * 1'000'000'000 < 312 * clock_hz;  // the least period
            since_rise = 0, early_out = next_bit();
        }
        return sph0645 ? early_out || !plugged : level;
    }

    void begin_word(Scene &scene) override {
        const uint64_t rate = clock_hz / since_word;
        const bool no_mode = 19'000 < rate && rate < 22'700;  // of an ICS-43434
        violations += framed && (place != 64 || no_mode);
        framed = true, since_word = 0;
        if (sph0645 && rate < 15'600) word = place = was_awake = 0;
        else Microphone::begin_word(scene);
    }

    int32_t heard(int32_t sound) override {
        sound = noise ? sound + std::lround(noise * normal(random)) : Microphone::heard(sound);
        if (sph0645) sound = (sound + SPH0645_OFFSET) & ~63;
        return std::clamp(sound, -LIMIT, LIMIT - 1);
    }
};
