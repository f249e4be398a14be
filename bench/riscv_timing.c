/* Prints the clocks to learn the rows of rows.h and to classify its unseen ones, and the classes. */
#include "rows.h"
#include "system.h"

static uint8_t answers[UNSEEN];

#ifdef BASELINE
#include "riscv_mlp.c"
#endif

int main(void) {
  uint32_t start, learning, classifying;
#ifdef BASELINE
  mlp_begin();
  start = clocks();
  for (int row = 0; row < ROWS; row++) mlp_learn(inputs[row], labels[row]);
  learning = clocks() - start;
  mlp_freeze();
  start = clocks();
  for (int row = 0; row < UNSEEN; row++) answers[row] = (uint8_t)mlp_classify(unseen[row]);
#else
  CHECK(fmnn_begin());
  CHECK(fmnn_write_weights(first_weights));
  start = clocks();
  for (int row = 0; row < ROWS; row++) CHECK(fmnn_learn(inputs[row], labels[row], 0));
  learning = clocks() - start;
  CHECK(fmnn_write_weights(trained_weights));
  start = clocks();
  for (int row = 0; row < UNSEEN; row++) {
#ifdef CLASS_ALONE
    int16_t counts[FMNN_ANSWERS];
    CHECK(fmnn_predict(unseen[row], counts));
    for (uint8_t n = 1; n < FMNN_ANSWERS; n++)
      if (counts[n] > counts[answers[row]]) answers[row] = n;
#else
    fmnn_result result;
    CHECK(fmnn_classify(unseen[row], &result));
    answers[row] = result.label;
#endif
  }
#endif
  classifying = clocks() - start;
  print_number((int32_t)learning), print(" "), print_number((int32_t)classifying);
  for (int row = 0; row < UNSEEN; row++) print(" "), print_number(answers[row]);
  return 0;
}
