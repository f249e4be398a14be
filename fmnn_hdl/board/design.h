// How a design from translation.py is run: set its inputs, call `clock`, and read its outputs.

#pragma once

#include <cstdint>

using word = int64_t;

// The first LOGIC groups are logic, each of which reads only earlier ones. The others are clocked.
template <class Design, int LOGIC, int ALL>
struct Groups {
    static constexpr int WORDS = ALL / 64 + 1;
    uint64_t awake[WORDS] = {};  // a bit for each group whose inputs have changed

    Groups() {
        for (int group = 0; group < ALL; group++) awake[group / 64] |= 1ull << group % 64;
    }

    // Brings the outputs up to date with the inputs, with no clock edge.
    void settle() {
        static_cast<Design *>(this)->take_inputs();
        evaluate<LOGIC>();
    }

    // A rising edge. False if the design has come to rest, until an input changes.
    bool clock() {
        static_cast<Design *>(this)->take_inputs();
        const bool any = evaluate<ALL>();
        evaluate<LOGIC>();
        return any;
    }

    // Runs the first END groups in order, as far as they are awake.
    template <int END>
    bool evaluate() {
        bool any = false;
        for (int n = 0; n < WORDS; n++) {
            const int left = END - 64 * n;
            uint64_t due = left >= 64 ? ~0ull : left > 0 ? (1ull << left) - 1 : 0;
            while (const uint64_t found = awake[n] & due) {
                const uint64_t bit = found & -found;
                awake[n] &= ~bit, due &= -bit, any = true;
                Design::TABLE[64 * n + __builtin_ctzll(bit)](*static_cast<Design *>(this));
            }
        }
        return any;
    }

    template <void (Design::*group)()>
    static void run(Design &design) { (design.*group)(); }

    static word update(word &place, word value) {
        const word changed = place ^ value;
        place = value;
        return changed;
    }

    template <int... GROUP>
    void wake(word changed) {
        const uint64_t all = -uint64_t(changed != 0);
        ((awake[GROUP / 64] |= all & 1ull << GROUP % 64), ...);
    }
};
