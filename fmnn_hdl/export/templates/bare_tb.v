  // A step is a clock: whether it is checked, the inputs, and the outputs.
  reg checked;
  reg [${top_shown}:0] expected;

  initial begin
    rst = 0;
    for (step = 0; step < STEPS; step = step + 1) begin
      #1 {checked, ${given}, expected} = steps[step];
      #3 if (checked && {${shown}} !== expected)
        $fatal(1, "FAIL: clock %0d shows %h, not %h", step, {${shown}}, expected);
      @(negedge clk);
    end
    $display("PASS: %0d clocks are as expected", STEPS);
    $finish;
  end
