  task transfer;
    begin
      {wb_we, wb_adr, wb_sel, wb_dat_w} = {action == WRITE, offset[3:2], 4'hf, word};
      {wb_cyc, wb_stb} = 2'b11;
      while (!wb_ack) @(negedge clk);
      got = wb_dat_r;
      @(negedge clk) {wb_cyc, wb_stb} = 0;
    end
  endtask
