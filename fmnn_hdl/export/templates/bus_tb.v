  localparam [1:0] WRITE = 0, WAIT = 1, EXPECT = 2;
  localparam [31:0] READY = ${ready}, ERRORS = ${errors};
  reg [1:0] action;
  reg [7:0] offset;
  reg [31:0] word, got;

  // The task `transfer` writes `word` at `offset`, or reads `got` from there.
  // It begins and ends on a falling edge.
${bus}
  initial begin
    @(posedge clk) @(negedge clk) rst = 0;
    for (step = 0; step < STEPS; step = step + 1) begin
      {action, offset, word} = steps[step];
      got = 0;
      while (action == WAIT && (got & READY) == 0) transfer;
      if (action != WAIT) transfer;
      if (action == WAIT && (got & ERRORS) !== 0)
        $fatal(1, "FAIL: STATUS is %h at step %0d", got, step);
      if (action == EXPECT && got !== word)
        $fatal(1, "FAIL: answer at step %0d is %h, not %h", step, got, word);
    end
    $display("PASS: ${answers} answers equal the model's");
    $finish;
  end
