/* ---- The driver. It is not reentrant. ---- */

/* You define these two. `offset` counts bytes from the module's base address. */
uint32_t fmnn_read_register(unsigned offset);
void fmnn_write_register(unsigned offset, uint32_t value);

${registers}

${commands}

/* Reads of STATUS before a wait ends with FMNN_TIMEOUT. */
#ifndef FMNN_PATIENCE
#define FMNN_PATIENCE ${patience}
#endif

#define FMNN_TRY_(call)                   \
  do {                                    \
    const fmnn_error error_ = (call);     \
    if (error_ != FMNN_OK) return error_; \
  } while (0)

/* Wait until the core is ready; report and clear any error. */
static inline fmnn_error fmnn_wait_(int for_answer) {
  uint32_t left;
  for (left = FMNN_PATIENCE; left; left--) {
    const uint32_t status = fmnn_read_register(FMNN_STATUS);
    if (status & FMNN_STATUS_ERRORS) {
      fmnn_write_register(FMNN_CONTROL, FMNN_CONTROL_CLEAR);
      if (status & FMNN_STATUS_OVERRUN) return FMNN_OVERRUN;
      return status & FMNN_STATUS_BAD_ROW ? FMNN_BAD_ROW : FMNN_BAD_COMMAND;
    }
    if (status & FMNN_STATUS_READY)
      return for_answer && !(status & FMNN_STATUS_ANSWERED) ? FMNN_NO_ANSWER : FMNN_OK;
  }
  return FMNN_TIMEOUT;
}

/* Give the core any command, such as FMNN_OP_SEED | 5, and wait until it is ready again. */
static inline fmnn_error fmnn_command(unsigned word) {
  fmnn_write_register(FMNN_COMMAND, word);
  return fmnn_wait_(0);
}

/* Drop an answer that has been read. On SPI, a serial host may have taken the core meanwhile. */
static inline fmnn_error fmnn_next_(void) {
  fmnn_write_register(FMNN_CONTROL, FMNN_CONTROL_NEXT);
  return FMNN_ON_SPI ? fmnn_wait_(0) : FMNN_OK;
}

/* Take the next word that a command answers. */
static inline fmnn_error fmnn_answer(int16_t *word) {
  FMNN_TRY_(fmnn_wait_(1));
  *word = (int16_t)((int32_t)(fmnn_read_register(FMNN_ANSWER) ^ 0x8000u) - 0x8000L);
  return fmnn_next_();
}

/* Call this first. It checks that the module was made from the same network as this file. */
static inline fmnn_error fmnn_begin(void) {
  if (fmnn_read_register(FMNN_ID) != FMNN_FINGERPRINT) return FMNN_WRONG_MODULE;
  fmnn_write_register(FMNN_CONTROL, FMNN_CONTROL_CLEAR);
  return fmnn_wait_(0);
}

/* While it is enabled, `irq` is high whenever the core is ready. */
static inline void fmnn_enable_interrupt(int enable) {
  fmnn_write_register(FMNN_INTERRUPT, enable ? FMNN_INTERRUPT_ENABLE : 0);
}

#ifdef FMNN_OP_FRAME
/* In place of `inputs` below: the features of the newest complete frame. */
#define FMNN_NEWEST_FRAME ((const int8_t *)0)

/* The next samples begin a new recording. */
static inline fmnn_error fmnn_restart(void) { return fmnn_command(FMNN_OP_RESTART); }

/* Give one sample of each channel. `frame_ready` is then 1 while a frame is yet to be used. */
static inline fmnn_error fmnn_feed(const int16_t samples[FMNN_COLUMNS], int16_t *frame_ready) {
  unsigned n;
  for (n = 0; n < FMNN_COLUMNS; n++) {
    fmnn_write_register(FMNN_COMMAND, FMNN_OP_SAMPLE_HIGH | (uint32_t)(uint16_t)samples[n] >> 8);
    FMNN_TRY_(fmnn_command(FMNN_OP_SAMPLE_LOW | (uint8_t)samples[n]));
  }
  fmnn_write_register(FMNN_COMMAND, FMNN_OP_FRAME_READY);
  return fmnn_answer(frame_ready);
}
#endif

static inline fmnn_error fmnn_send_row_(const int8_t *inputs) {
  const uint8_t *bytes = (const uint8_t *)inputs, *end;
  uint32_t rest = 0;
  int n;
  FMNN_TRY_(fmnn_command(FMNN_OP_REWIND));
#ifdef FMNN_OP_FRAME
  if (inputs == FMNN_NEWEST_FRAME) return fmnn_command(FMNN_OP_FRAME);
#endif
  for (end = bytes + FMNN_INPUTS / 4 * 4; bytes != end; bytes += 4)
    fmnn_write_register(FMNN_ROW, bytes[0] | (uint32_t)bytes[1] << 8 |
                                                  (uint32_t)bytes[2] << 16 |
                                                  (uint32_t)bytes[3] << 24);
  for (n = FMNN_INPUTS % 4; n > 0; n--) rest = rest << 8 | bytes[n - 1];
  if (FMNN_INPUTS % 4) fmnn_write_register(FMNN_ROW, rest);
  return FMNN_OK;
}

static inline fmnn_error fmnn_ask_(const int8_t *inputs, unsigned question, int16_t *answers) {
  unsigned n;
  FMNN_TRY_(fmnn_send_row_(inputs));
  fmnn_write_register(FMNN_COMMAND, question);
  for (n = 0; n < FMNN_ANSWERS; n++) FMNN_TRY_(fmnn_answer(&answers[n]));
  return FMNN_OK;
}

/* The network's own answer words for a row. */
static inline fmnn_error fmnn_predict(const int8_t *inputs, int16_t answers[FMNN_ANSWERS]) {
  return fmnn_ask_(inputs, FMNN_OP_PREDICT, answers);
}

#ifdef FMNN_OP_DECIDE
typedef struct {
  uint8_t label;      /* the class number; see fmnn_label. 0 in regression */
  uint8_t confidence; /* 0 to 255 */
#if FMNN_HAS_MODES
  uint8_t known;     /* 1 if the row is like those that the network learned; 0 is an anomaly */
  uint16_t distance; /* how unlike them it is; `known` ends at FMNN_DISTANCE_LIMIT */
#endif
} fmnn_result;

/* Take the end of DECIDE's answer: a word that has the fields of RESULT, and the distance. */
static inline fmnn_error fmnn_take_result_(unsigned offset, fmnn_result *result) {
  uint32_t word;
  FMNN_TRY_(fmnn_wait_(1));
  word = fmnn_read_register(offset);
  FMNN_TRY_(fmnn_next_());
#if FMNN_HAS_MODES
  FMNN_TRY_(fmnn_answer((int16_t *)&result->distance));
  result->known = (word & FMNN_RESULT_KNOWN) != 0;
#endif
  result->label = (uint8_t)(word >> FMNN_RESULT_LABEL_SHIFT);
  result->confidence = (uint8_t)(word >> FMNN_RESULT_CONFIDENCE_SHIFT);
  return FMNN_OK;
}

#if FMNN_CLASSES
/* The two halves of fmnn_classify. Between them, do other work or wait for `irq`. */
static inline fmnn_error fmnn_start_classify(const int8_t *inputs) {
  FMNN_TRY_(fmnn_send_row_(inputs));
  fmnn_write_register(FMNN_COMMAND, FMNN_OP_DECIDE | FMNN_HAS_MODES);
  return FMNN_OK;
}

static inline fmnn_error fmnn_finish_classify(fmnn_result *result) {
  return fmnn_take_result_(FMNN_RESULT, result);
}

static inline fmnn_error fmnn_classify(const int8_t *inputs, fmnn_result *result) {
  FMNN_TRY_(fmnn_start_classify(inputs));
  return fmnn_finish_classify(result);
}
#else
/* As fmnn_predict, and also whether the row is known. */
static inline fmnn_error fmnn_regress(const int8_t *inputs, int16_t answers[FMNN_ANSWERS],
                                      fmnn_result *result) {
  FMNN_TRY_(fmnn_ask_(inputs, FMNN_OP_DECIDE | FMNN_HAS_MODES, answers));
  return fmnn_take_result_(FMNN_ANSWER, result);
}
#endif
#endif

#ifdef FMNN_OP_LEARN
static inline fmnn_error fmnn_send_example_(const int8_t *inputs, const uint8_t *targets) {
  unsigned n;
  FMNN_TRY_(fmnn_send_row_(inputs));
  for (n = 0; n < FMNN_TARGETS; n++) fmnn_write_register(FMNN_COMMAND, FMNN_OP_VALUE | targets[n]);
  return FMNN_OK;
}

/* Learn one row. `rate` is how often the learning rate is halved, from 0 to FMNN_SLOWEST_RATE. */
#if FMNN_CLASSES
static inline fmnn_error fmnn_learn(const int8_t *inputs, unsigned label, unsigned rate) {
  const uint8_t target = (uint8_t)label;
  if (label >= FMNN_CLASSES || rate > FMNN_SLOWEST_RATE) return FMNN_BAD_ARGUMENT;
  FMNN_TRY_(fmnn_send_example_(inputs, &target));
  return fmnn_command(FMNN_OP_LEARN | rate);
}
#else
static inline fmnn_error fmnn_learn(const int8_t *inputs, const uint8_t targets[FMNN_TARGETS],
                                    unsigned rate) {
  if (rate > FMNN_SLOWEST_RATE) return FMNN_BAD_ARGUMENT;
  FMNN_TRY_(fmnn_send_example_(inputs, targets));
  return fmnn_command(FMNN_OP_LEARN | rate);
}
#endif

#if FMNN_HAS_EXAMPLES
/* Keep a row as an example, and learn it among earlier ones, as `fmnn adapt` does. */
#if FMNN_CLASSES
static inline fmnn_error fmnn_teach(const int8_t *inputs, unsigned label) {
  if (label >= FMNN_CLASSES) return FMNN_BAD_ARGUMENT;
  FMNN_TRY_(fmnn_send_row_(inputs));
  return fmnn_command(FMNN_OP_TEACH | label);
}
#else
static inline fmnn_error fmnn_teach(const int8_t *inputs, const uint8_t targets[FMNN_TARGETS]) {
  FMNN_TRY_(fmnn_send_example_(inputs, targets));
  return fmnn_command(FMNN_OP_TEACH);
}
#endif
#endif

#ifdef FMNN_OP_FLASH
/* Save what has been learned to the board's flash, from which it then starts. */
static inline fmnn_error fmnn_save(void) {
  int16_t state;
  FMNN_TRY_(fmnn_command(${save}));
  fmnn_write_register(FMNN_COMMAND, FMNN_OP_FLASH);
  FMNN_TRY_(fmnn_answer(&state));
  return state & ${save_failed} ? FMNN_NOT_SAVED : FMNN_OK;
}
#endif

/* Restart the random pulses that learning uses. `seed` is from 0 to FMNN_OP_DATA. */
static inline fmnn_error fmnn_seed(unsigned seed) {
  return seed > FMNN_OP_DATA ? FMNN_BAD_ARGUMENT : fmnn_command(FMNN_OP_SEED | seed);
}

/* Weights are in order of layer, neuron and input, with each neuron's bias last. */
static inline fmnn_error fmnn_read_weights(int16_t *weights) {
  uint32_t n;
  FMNN_TRY_(fmnn_command(FMNN_OP_REWIND));
  for (n = 0; n < FMNN_WEIGHTS; n++) {
    fmnn_write_register(FMNN_COMMAND, FMNN_OP_READ);
    FMNN_TRY_(fmnn_answer(&weights[n]));
  }
  return FMNN_OK;
}

/* If any weight is out of range, none is written. */
static inline fmnn_error fmnn_write_weights(const int16_t *weights) {
  uint32_t n;
  for (n = 0; n < FMNN_WEIGHTS; n++)
    if (weights[n] < FMNN_LOWEST_WEIGHT || weights[n] > FMNN_HIGHEST_WEIGHT)
      return FMNN_BAD_ARGUMENT;
  FMNN_TRY_(fmnn_command(FMNN_OP_REWIND));
  for (n = 0; n < FMNN_WEIGHTS; n++)
    FMNN_TRY_(fmnn_command(FMNN_OP_WRITE | ((unsigned)weights[n] & FMNN_OP_DATA)));
  return FMNN_OK;
}
#endif
