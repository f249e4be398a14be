  // The steps are the commands, and then their answers. Both streams stall at random.
  localparam COMMANDS = ${commands}, ANSWERS = STEPS - COMMANDS;
  integer received = 0;
  reg [15:0] dice = 1;
  wire [15:0] expected = steps[COMMANDS+received];

  always @(posedge clk) begin
    rst <= 0;
    dice <= {dice[14:0], dice[15] ^ dice[14] ^ dice[12] ^ dice[3]};
    answer_ready <= dice[6];

    if (command_valid && command_ready) begin
      command_valid <= 0;
      step <= step + 1;
    end else if (!rst && !command_valid && step < COMMANDS && dice[0]) begin
      command <= steps[step];
      command_valid <= 1;
    end

    if (answer_valid && answer_ready) begin
      if (received == ANSWERS) $fatal(1, "FAIL: more than %0d answers", ANSWERS);
      if (answer !== expected)
        $fatal(1, "FAIL: answer %0d is %h, not %h", received, answer, expected);
      received <= received + 1;
    end

    if (step == COMMANDS) begin
      if (received != ANSWERS) $fatal(1, "FAIL: %0d answers, not %0d", received, ANSWERS);
      $display("PASS: %0d answers equal the model's", ANSWERS);
      $finish;
    end
  end
