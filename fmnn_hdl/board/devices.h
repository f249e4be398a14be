// Models of the chips around the FPGA. Each is stepped once a clock.
//
// They are quick to wake, erase and program, since a simulated clock is a slow one.

#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <random>
#include <vector>

// A W25Q128JV, as on the iCEBreaker; the W25Q64 and the N25Q032A take the same instructions.
// It starts in deep power-down. Only `size` bytes from `base` are modelled.
struct Flash {
    static constexpr uint32_t PAGE = 256, BLOCK = 65536;
    uint8_t *memory = nullptr;  // null: there is no chip
    uint32_t base = 0, size = 0;
    uint64_t wake_clocks = 0, program_clocks = 1000, erase_clocks = 20000;
    bool write_protected = false;
    uint64_t violations = 0, erases = 0;  // of the datasheet's rules; of blocks

    bool asleep = true, enabled = false, was_selected = false, was_high = false, out = true;
    uint64_t waking = 0, busy = 0, bits = 0;
    uint32_t address = 0, target = 0;
    uint8_t instruction = 0, running = 0, shifted = 0, answer = 0, page[PAGE] = {};

    // Returns the level of DO, which is pulled up.
    bool clock(bool cs_n, bool sck, bool di) {
        if (!memory) return true;
        if (waking) waking--;
        if (busy && !--busy) finish();
        if (cs_n) {
            if (was_selected) deselect();
            bits = 0, out = true;
        } else if (sck && !was_high) {
            shifted = shifted << 1 | di;
            if (++bits % 8 == 0) take(shifted);
        } else if (!sck && was_high && bits >= 8) {
            out = answer >> (7 - bits % 8) & 1;
        }
        was_selected = !cs_n, was_high = sck;
        return out;
    }

    bool covers(uint32_t at) const { return at - base < size; }

    void take(uint8_t byte) {
        const uint64_t count = bits / 8;
        answer = 0xFF;
        if (count == 1) {
            const bool refused = waking || (asleep && byte != 0xAB) || (busy && byte != 0x05);
            violations += refused;
            instruction = refused ? 0 : byte, address = 0;
            if (instruction == 0x02) std::memset(page, 0xFF, PAGE);
        } else if (count <= 4) {
            address = address << 8 | byte;
        } else if (instruction == 0x02) {
            page[(address + count - 5) % PAGE] = byte;  // more than a page wraps round
        }
        if (instruction == 0x05) answer = (busy > 0) | (enabled || busy) << 1;
        if (instruction == 0x03 && count >= 4 && covers(address + count - 4))
            answer = memory[address + count - 4 - base];
    }

    // Instructions that change anything take effect only if they end on a whole byte.
    void deselect() {
        if (!bits || bits % 8) return;
        if (instruction == 0xAB && asleep) asleep = false, waking = wake_clocks;
        if (instruction == 0x06) enabled = true;
        const bool erasing = instruction == 0xD8 && bits == 32;
        if (!erasing && !(instruction == 0x02 && bits > 32)) return;
        if (!enabled || !covers(address)) {
            violations++;
        } else if (!write_protected) {
            running = instruction, target = address - base;
            busy = erasing ? erase_clocks : program_clocks;
            erases += erasing;
        }
        enabled = false;
    }

    void finish() {
        if (running == 0xD8) std::memset(memory + target / BLOCK * BLOCK, 0xFF, BLOCK);
        else for (uint32_t n = 0; n < PAGE; n++) memory[target / PAGE * PAGE + n] &= page[n];
    }
};

// What a sensor senses: rows of a value for each channel, then the design's teaching inputs.
struct Scene {
    std::vector<int32_t> rows;
    size_t channels = 1, next = 0;
    bool repeats = false;
    const int32_t *now = nullptr;

    bool advance() {
        if (next == rows.size() && repeats) next = 0;
        if (next == rows.size()) return false;
        now = &rows[next];
        next += channels + 1;
        return true;
    }
};

// An MPU-6050 with AD0 low, or a later chip with its registers. Its scene runs while it is awake
// with data-ready enabled.
struct Mpu6050 {
    enum { SMPLRT_DIV = 0x19, CONFIG = 0x1A, INT_ENABLE = 0x38, INT_STATUS = 0x3A, DATA = 0x3B };
    enum { PWR_MGMT_1 = 0x6B, WHO_AM_I = 0x75, ADDRESS = 0x68, SLEEP = 0x40 };
    enum { IDLE, ADDRESSED, POINTER, WRITING, READING } state = IDLE;
    bool plugged = false, ignores_writes = false, repeats_first = false;
    uint64_t clock_hz = 0, who_am_i = 0x68;

    uint8_t registers[128] = {}, latest[14] = {}, pointer = 0, shifted = 0;
    bool scl = true, sda = true, pulling = false, bus_busy = false, measured = false;
    uint64_t phase = 0, step = 0, period = 1;
    int bit = 0;

    Mpu6050() { registers[PWR_MGMT_1] = SLEEP; }

    // Afterwards `scl` and `sda` are the lines, which are pulled up.
    void clock(Scene &scene, bool scl_low, bool sda_low) {
        const bool was_scl = scl, was_sda = sda;
        scl = !scl_low, sda = !sda_low && !(plugged && pulling);
        if (!plugged) return;
        sample(scene);
        if (scl != was_scl) scl ? rise() : fall();
        else if (scl && sda != was_sda) state = sda ? IDLE : ADDRESSED, bit = 0, bus_busy = !sda;
    }

    virtual void write(uint8_t address, uint8_t value) {
        if (ignores_writes) return;
        registers[address] = value;
        const int filter = registers[CONFIG] & 7;
        step = registers[PWR_MGMT_1] & SLEEP ? 0 : filter == 0 || filter == 7 ? 8000 : 1000;
        period = clock_hz * (1 + registers[SMPLRT_DIV]);
    }

    void sample(Scene &scene) {
        if ((phase += step) >= period) {
            phase %= period;
            if (registers[INT_ENABLE] & 1 && scene.advance()) {
                for (int word = 0; word < 7; word++) {
                    const int value = word == 3 ? -3920 : scene.now[word - (word > 3)];  // 25 °C
                    latest[2 * word] = value >> 8, latest[2 * word + 1] = value;
                }
                registers[INT_STATUS] |= 1, measured = true;
                if (repeats_first) scene.next = 0, repeats_first = false;
            }
        }
        // The registers that are read follow the measurements only while the bus is idle.
        if (measured && !bus_busy)
            std::memcpy(registers + DATA, latest, sizeof latest), measured = false;
    }

    void rise() {
        if (state == IDLE) return;
        if (bit < 8) shifted = shifted << 1 | sda;
        else if (state == READING && sda) state = IDLE;  // not acknowledged
        bit++;
    }

    void fall() {
        pulling = false;
        if (state == IDLE) return;
        if (bit == 8 && state != READING) {
            pulling = state != ADDRESSED || shifted >> 1 == ADDRESS;
            if (!pulling) state = IDLE;
            else if (state == ADDRESSED) state = shifted & 1 ? READING : POINTER;
            else if (state == POINTER) state = WRITING, pointer = shifted;
            else write(pointer++ % 128, shifted);
        }
        if (bit == 9 && state == READING) {
            shifted = pointer == WHO_AM_I ? who_am_i : registers[pointer % 128];
            if (pointer++ == INT_STATUS) registers[INT_STATUS] = 0;
        }
        bit %= 9;
        if (state == READING && bit < 8) pulling = !(shifted >> 7);
    }
};

// An INMP441 or ICS-43434 with L/R low. Its words are zero until it has woken, and after its scene,
// which starts with its second word. The scene's channels are `pcm` and `sound`, which add up.
struct Microphone {
    static constexpr int32_t LIMIT = 1 << 23;
    bool plugged = false;
    uint64_t wake_cycles = 1 << 14;

    bool was_high = false, was_right = false, was_awake = false, out = true;
    uint64_t cycles = 0;
    uint32_t word = 0, place = 0;
    std::minstd_rand random;

    // Returns the level of SD, which is pulled up.
    bool clock(Scene &scene, bool sck, bool ws) {
        if (sck && !was_high) {
            cycles = plugged ? cycles + 1 : 0, place++;
            if (was_right && !ws) begin_word(scene);
            was_right = ws;
        }
        if (!sck && was_high) out = next_bit();
        was_high = sck;
        return out || !plugged;
    }

    bool next_bit() const { return place >= 24 || (word >> (23 - place) & 1); }

    virtual void begin_word(Scene &scene) {
        const bool awake = plugged && cycles > wake_cycles;
        word = !awake ? 0 : !was_awake ? heard(0) : scene.advance() ? heard(sum(scene)) : 0;
        was_awake = awake, place = 0;
    }

    static int32_t sum(const Scene &scene) {
        return scene.now[0] * 256 + (scene.channels > 1 ? scene.now[1] * 8 : 0);
    }

    // Only the bits that no channel holds are noisy, so that the scene arrives exactly.
    virtual int32_t heard(int32_t sound) {
        return std::clamp(sound + 1 + int(random() % 6), -LIMIT, LIMIT - 1);
    }
};

// Joins the devices to a design from translation.py. The HAS_ macros say which ports it has.
template <class MotionSensor = Mpu6050, class SoundSensor = Microphone>
struct Devices {
    Flash flash;
    Scene scene;
    MotionSensor mpu6050;
    SoundSensor microphone;
    int quiet = 0;

    // Plugs the sensor in once the flash has been left alone, so that none of the scene is lost
    // while the design boots. A design discards the first sample of a sensor that was missing, so
    // that one comes twice. Call it on every clock.
    void plug_in_after_boot() {
        constexpr int BOOTED = 1 << 15;
        if (quiet == BOOTED || scene.rows.empty()) return;
        quiet = flash.was_high ? 0 : quiet + 1;
        if (quiet == BOOTED) (scene.channels <= 2 ? microphone.plugged : mpu6050.plugged) = true;
        mpu6050.repeats_first = true;
    }

    template <class Top>
    void clock([[maybe_unused]] Top &top) {
#ifdef HAS_CS_N
        top.p_cipo = flash.clock(top.p_cs_n, top.p_sck, top.p_copi);
#endif
#ifdef HAS_SCL
        mpu6050.clock(scene, top.p_scl_low, top.p_sda_low);
        top.p_scl = mpu6050.scl, top.p_sda = mpu6050.sda;
#endif
#ifdef HAS_I2S_SD
        top.p_i2s_sd = microphone.clock(scene, top.p_i2s_sck, top.p_i2s_ws);
#endif
#if defined(HAS_BUTTONS)
        if (scene.now) top.p_buttons = scene.now[scene.channels];
#elif defined(HAS_PINS) && (defined(HAS_SCL) || defined(HAS_I2S_SD))
        if (scene.now) top.p_pins = scene.now[scene.channels];
#endif
    }
};
