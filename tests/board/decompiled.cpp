// Clocks a decompiled bitstream, and bridges its serial pins to a file descriptor.
#include <unistd.h>

#include <cstdint>

#include "Vboard.h"
#include "devices.h"

struct Chip {
  VerilatedContext context;
  Vboard board{&context};
  Devices<> devices;
  uint64_t clock = 0;
  unsigned to_chip = 0, to_chip_timer = 0;      // The bits still to send, lowest first.
  unsigned from_chip = 0, from_chip_timer = 0;  // The bits heard, behind a marker bit.

  void clock_devices() {
    Mpu6050 &mpu6050 = devices.mpu6050;
    board.cipo = devices.flash.clock(board.cs_n, board.sck, board.copi);
    devices.plug_in_after_boot();
    board.i2s_sd = devices.microphone.clock(devices.scene, board.i2s_sck, board.i2s_ws);
    mpu6050.clock(devices.scene, !board.scl, !board.sda);
    board.scl_pulled = false, board.sda_pulled = mpu6050.pulling;
    if (devices.scene.now) board.buttons = board.pins = devices.scene.now[devices.scene.channels];
  }

  void send(int fd, unsigned divisor) {
    if (to_chip_timer-- > 0) return;
    to_chip_timer = divisor - 1;
    uint8_t byte;
    if (to_chip == 0 && read(fd, &byte, 1) == 1) to_chip = 0x200 | byte << 1;
    board.rx = to_chip == 0 || (to_chip & 1);
    to_chip >>= 1;
  }

  void listen(int fd, unsigned divisor) {
    if (from_chip == 0) {
      if (!board.tx) from_chip = 0x200, from_chip_timer = divisor + divisor / 2;
    } else if (--from_chip_timer == 0) {
      from_chip_timer = divisor;
      from_chip = from_chip >> 1 | board.tx << 9;
      if (from_chip & 1) {
        uint8_t byte = from_chip >> 1;
        // A byte with no stop bit, or with nobody reading, is lost as on a real line.
        if (board.tx) (void)!write(fd, &byte, 1);
        from_chip = 0;
      }
    }
  }
};

extern "C" Chip *power_on(uint8_t *memory, int base, int size, const int32_t *scene, int rows,
                          int columns, int clock_hz) {
  Chip *chip = new Chip;
  auto &devices = chip->devices;
  devices.flash.memory = memory, devices.flash.base = base, devices.flash.size = size;
  devices.flash.program_clocks = 1000, devices.flash.erase_clocks = 10000;
  devices.scene = {{scene, scene + rows * columns}, size_t(columns - 1)};
  devices.mpu6050.clock_hz = clock_hz;
  chip->board.rx = chip->board.i2s_sd = 1;
  chip->board.eval();
  return chip;
}

// Runs to clock `until`, or to the first change of an LED or output. Returns the clock reached.
extern "C" uint64_t run(Chip *chip, uint64_t until, uint64_t buttons, uint64_t pins, int fd,
                        unsigned divisor, uint64_t *leds, uint64_t *outputs) {
  Vboard &board = chip->board;
  board.buttons = buttons;
  board.pins = pins;
  while (chip->clock < until && board.leds == *leds && board.outputs == *outputs) {
    if (fd >= 0) chip->send(fd, divisor), chip->listen(fd, divisor);
    chip->clock_devices();
    board.clock = 0;
    board.eval();
    board.clock = 1;
    board.eval();
    chip->clock++;
  }
  *leds = board.leds;
  *outputs = board.outputs;
  return chip->clock;
}
