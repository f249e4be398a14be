// Checks module ${name} against fmnn-hdl's model.
// It prints PASS and exits with 0, or names the first mismatch and exits non-zero.
// It is Verilog-2005 but for SystemVerilog's $fatal, which gives that exit status.
//   Icarus:    iverilog -g2005 -o tb NET.v TB.v && vvp tb
//   With Verilator: verilator --binary --top-module ${name}_tb NET.v TB.v && obj_dir/V${name}_tb
/* verilator lint_off TIMESCALEMOD */
module ${name}_tb;
  localparam STEPS = ${count}, PATIENCE = ${patience};

  reg [${top_bit}:0] steps[0:STEPS-1];
  integer step = 0, watched = 0, waited = 0;
  reg clk = 0, rst = 1;
${declarations}

  \${name} dut (${ports});

  always #5 clk = !clk;

  always @(posedge clk) begin
    watched <= step;
    waited <= watched == step ? waited + 1 : 0;
    if (waited > PATIENCE) $fatal(1, "FAIL: no progress at step %0d", step);
  end

${body}
  initial begin
${steps}
  end
endmodule
/* verilator lint_on TIMESCALEMOD */
